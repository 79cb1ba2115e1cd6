"""Newton's method with a line search for a LinearModelSpec, with standard errors and diagnostics.

The Newton direction comes from a Cholesky solve or, with many parameters, conjugate gradients.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.progress import Progress
from regstudio.base.views import Cell
from regstudio.models.family import FeatureImportance, Fit, Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.convergence import SolverHistory
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.least_squares import CenteredColumns
from regstudio.models.solvers.newton.objective import Iterate, LinearModelSpec, PenalizedObjective
from regstudio.models.solvers.newton.settings import SolverSettings
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

# A decrease below this fraction of the objective is rounding error.
_ROUNDING_TOLERANCE = 1e-14
_MAX_STEP_HALVINGS = 60
_MAX_CG_ITERATIONS = 300


class NewtonStep(NamedTuple):
    iterate: Iterate  # after the step
    direction: Array
    has_converged: bool


def iterate_newton_steps(
    objective: PenalizedObjective, initial_parameters: Array, tolerance: float, is_direct: bool
) -> Iterator[NewtonStep]:
    """Yield Newton steps until convergence, or until the line search fails.

    Convergence means a Newton decrement of at most tolerance · (1 + objective value).
    """
    iterate = objective.evaluate_iterate(initial_parameters)
    while True:
        direction = (_solve_by_cholesky if is_direct else _solve_by_conjugate_gradients)(
            objective, iterate
        )
        newton_decrement = -iterate.gradient @ direction
        has_converged = newton_decrement <= max(tolerance, _ROUNDING_TOLERANCE) * (
            1 + iterate.objective_value
        )
        accepted = _run_line_search(
            objective,
            iterate,
            direction,
            newton_decrement,
            1 if has_converged else _MAX_STEP_HALVINGS,
        )
        iterate = accepted or iterate
        yield NewtonStep(iterate, direction, bool(has_converged))
        if has_converged or not accepted:
            return


def _run_line_search(
    objective: PenalizedObjective,
    iterate: Iterate,
    direction: Array,
    newton_decrement: float,
    max_trials: int,
) -> Iterate | None:
    """Halve the step until the Armijo condition holds. Return None after `max_trials`."""
    for halving_count in range(max_trials):
        step_size = 0.5**halving_count
        trial = objective.evaluate_iterate(iterate.parameters + step_size * direction)
        if trial.objective_value <= iterate.objective_value - 1e-4 * step_size * newton_decrement:
            return trial
    return None


def _solve_by_cholesky(objective: PenalizedObjective, iterate: Iterate) -> Array:
    """Return the Newton direction, damped where the loss is flat or (cauchit) non-convex."""
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    hessian = objective.compute_hessian(iterate)
    diagonal = hessian.diagonal().copy()
    damping = 1e-13 * abs(diagonal).mean() + 1e-30
    while True:
        np.fill_diagonal(hessian, diagonal + damping)
        try:
            return -cho_solve(cho_factor(hessian), iterate.gradient)
        except LinAlgError:
            damping = max(10 * damping, 1e-8 * abs(diagonal).mean())


def _solve_by_conjugate_gradients(objective: PenalizedObjective, iterate: Iterate) -> Array:
    """Approximate the Newton direction, stopping early at non-positive curvature."""
    direction, residual = np.zeros(objective.parameter_count), -iterate.gradient
    conjugate, norm_squared = residual, residual @ residual
    threshold = 1e-5 * norm_squared
    for _ in range(_MAX_CG_ITERATIONS):
        hessian_product = objective.compute_hessian_product(iterate, conjugate)
        curvature = conjugate @ hessian_product
        if curvature <= 0:
            return direction if direction.any() else conjugate / objective.row_count
        direction = direction + norm_squared / curvature * conjugate
        residual = residual - norm_squared / curvature * hessian_product
        norm_squared, previous_norm_squared = residual @ residual, norm_squared
        if norm_squared <= threshold:
            break
        conjugate = residual + norm_squared / previous_norm_squared * conjugate
    return direction


# Maximum parameter counts for a dense Hessian: where it is faster, and where precision requires it.
MAX_FAST_DIRECT_PARAMETERS, MAX_DIRECT_PARAMETERS = 150, 1_500
MAX_COVARIANCE_ENTRIES = 4_000_000
# Nonsmooth losses and order constraints are solved by continuation, with decreasing smoothing.
SMOOTHING_SCHEDULE = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


class NewtonResult(NamedTuple):
    predictor: CategoricalLinear
    history: SolverHistory
    loss: float  # without the penalty
    parameter_count: int
    is_perfect_fit: bool  # every training row is predicted correctly
    is_separated: bool  # the loss keeps decreasing as some weights diverge


def solve_linear_model(
    x: Array,
    classes: ObservedClasses,
    model: LinearModelSpec,
    settings: SolverSettings,
    progress: Progress,
) -> NewtonResult:
    """Minimise the loss of `model` + settings.l2 / 2 · ‖weights‖² on `x` (rows, columns).

    Covariances are computed only for an unpenalised likelihood fit that converged with a dense
    Hessian and without separation.
    """
    is_active = _select_active_columns(x, settings.l2)
    objective = PenalizedObjective(x, is_active, model, settings.l2)
    is_direct = _should_solve_directly(objective.parameter_count, settings.l2, model.is_nonsmooth)
    history = SolverHistory(progress, settings.iterations)
    iterate = _minimize_objective(objective, settings.tolerance, is_direct, history)

    can_diverge = not settings.l2 and not model.attains_zero_loss
    is_separated = (
        can_diverge and history.has_converged and _detect_separation(objective, iterate, is_direct)
    )
    needs_covariances = (
        can_diverge and history.has_converged and is_direct and model.head != "thresholds"
    )
    intercepts, weights = objective.unpack_coefficients(iterate.parameters)
    if model.head == "thresholds" and not model.nonparallel_mask.any():
        intercepts = np.minimum.accumulate(intercepts)  # remove violations left by smoothing
    predictor = CategoricalLinear(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        head=model.head,
        link=model.link,
        intercepts=intercepts,
        weights=weights,
        shared_mask=~model.nonparallel_mask,
        omitted_mask=np.repeat(~is_active[:, None], len(intercepts), axis=1),
        covariances=_compute_covariances(objective, iterate)
        if needs_covariances and not is_separated
        else None,
    )
    is_perfect_fit = all(
        (predictor.predict(x[:n]) == classes.class_indices[classes.y[:n]]).all()
        for n in (100, len(x))
    )
    return NewtonResult(
        predictor, history, iterate.loss, objective.parameter_count, is_perfect_fit, is_separated
    )


def _select_active_columns(x: Array, l2: float) -> Array:
    """Return a mask of the non-constant columns; if l2 is 0, without collinear ones.

    A penalty distributes an effect among collinear columns. Without one, the first is retained.
    """
    is_active = np.ptp(x, axis=0) > 0
    if not l2:
        is_active[
            list(
                least_squares.solve_least_squares(
                    CenteredColumns.from_matrix(x), np.zeros(len(x))
                ).collinear_columns
            )
        ] = False
    return is_active


def _should_solve_directly(parameter_count: int, l2: float, is_nonsmooth: bool) -> bool:
    return parameter_count <= (
        MAX_DIRECT_PARAMETERS if is_nonsmooth or not l2 else MAX_FAST_DIRECT_PARAMETERS
    )


def _minimize_objective(
    objective: PenalizedObjective, tolerance: float, is_direct: bool, history: SolverHistory
) -> Iterate:
    """Run Newton's method along SMOOTHING_SCHEDULE, until smoothing has no effect."""
    parameters = objective.build_initial_parameters()
    for smoothing in SMOOTHING_SCHEDULE:
        objective.smoothing, history.has_converged = smoothing, False
        remaining = history.max_iterations - len(history.losses)
        for step in islice(
            iterate_newton_steps(objective, parameters, tolerance, is_direct), remaining
        ):
            iterate, parameters = step.iterate, step.iterate.parameters
            history.record_iteration(
                iterate.objective_value / objective.row_count, step.has_converged
            )
        is_exact = (
            not objective.model.is_nonsmooth
            and not objective.find_order_violations(parameters).any()
        )
        if is_exact or not history.has_converged:
            break
    return iterate


def _detect_separation(objective: PenalizedObjective, iterate: Iterate, is_direct: bool) -> bool:
    """Return whether further Newton steps indicate separation.

    Near a finite optimum the steps vanish. Under separation they stay large but barely reduce the
    loss.
    """
    last_step = deque(
        islice(iterate_newton_steps(objective, iterate.parameters, 1e-11, is_direct), 60), maxlen=1
    )[0]
    return bool(
        last_step.iterate.loss < 1e-6
        or abs(objective.compute_scores(last_step.direction)).max() > 0.01
    )


def _compute_covariances(objective: PenalizedObjective, iterate: Iterate) -> Array | None:
    """Return the covariances from the inverse Hessian, or None if too large or near singular."""
    from scipy.linalg import eigh

    if objective.score_count * (objective.column_count + 1) ** 2 > MAX_COVARIANCE_ENTRIES:
        return None
    eigenvalues, eigenvectors = eigh(objective.compute_hessian(iterate))
    if eigenvalues[0] <= 1e-12 * eigenvalues[-1]:
        return None
    return objective.unpack_covariances(eigenvectors / eigenvalues @ eigenvectors.T)


def estimate_newton_cost(
    shape: ProblemShape,
    settings: SolverSettings,
    nonparallel_count: int = 0,
    has_dense_hessian: bool = False,
    is_nonsmooth: bool = False,
) -> Cost:
    """Estimate the memory and time of `solve_linear_model`.

    `nonparallel_count` is the number of columns with one weight per score. `has_dense_hessian`
    means that every pair of scores interacts.
    """
    row_count, column_count = shape
    score_count, block_size, shared_count = (
        max(shape.class_count - 1, 1),
        1 + nonparallel_count,
        column_count - nonparallel_count,
    )
    parameter_count = score_count * block_size + shared_count
    is_direct = _should_solve_directly(parameter_count, settings.l2, is_nonsmooth)
    pass_flops = row_count * (2 * parameter_count + 30 * score_count)
    if is_direct:
        block_count = score_count * (score_count + 1) / 2 if has_dense_hessian else 2 * score_count
        step_flops = (
            row_count
            * (block_count * block_size * (block_size + 5) + parameter_count * shared_count)
            + parameter_count**3 / 3
        )
    else:
        step_flops = 25 * pass_flops
    iterations = min(settings.iterations, 70 if is_nonsmooth else 8 if settings.l2 else 12)
    factorization_flops = (
        0 if settings.l2 else 2 * row_count * column_count * min(row_count, column_count)
    )
    matrix_bytes = (40 * parameter_count**2 if is_direct else 0) + (
        0 if settings.l2 else 24 * min(row_count, column_count) ** 2
    )
    covariance_size = min(
        score_count * (column_count + 1) ** 2, 0 if settings.l2 else MAX_COVARIANCE_ENTRIES
    )
    return Cost(
        row_count * (18 * column_count + 110 * score_count + 250)
        + matrix_bytes
        + 24 * covariance_size
        + 80 * score_count * column_count,
        (iterations * (step_flops + 2 * pass_flops + 400 * row_count) + factorization_flops) / 1e9
        + 0.005,
        advice="Use fewer rows, features or levels.",
    )


L2_PENALTY_FIX = Fix("Use an L2 penalty of 1", {"settings": {"l2": 1.0}})


def build_linear_fit(
    problem: Problem,
    classes: ObservedClasses,
    result: NewtonResult,
    l2: float,
    notes: Sequence[Note] = (),
    facts: Mapping[str, Cell] | None = None,
) -> Fit[SingleCategoricalPredictor]:
    """Build the Fit for `result`, adding the family's `notes` and `facts` to the solver's."""
    predictor, has_likelihood = result.predictor, result.predictor.has_probabilities
    solver_facts: dict[str, Cell] = {
        "parameters": result.parameter_count,
        **result.history.build_facts(),
    }
    solver_facts["log_likelihood" if has_likelihood else "loss"] = (
        -result.loss if has_likelihood else result.loss
    )
    if result.is_separated:
        solver_facts["converged"] = "no"
    omitted = () if l2 else tuple(np.flatnonzero(predictor.omitted_mask.all(axis=1)).tolist())
    return Fit(
        predictor,
        notes=[
            *classes.build_notes(),
            *least_squares.build_collinearity_notes(problem, omitted),
            *_build_solver_notes(result, l2),
            *notes,
        ],
        facts={**solver_facts, **(facts or {})},
        curves=result.history.build_curves(problem, "Loss per row, with the penalty"),
        importance=compute_linear_importance(problem, predictor),
    )


def compute_linear_importance(problem: Problem, predictor: CategoricalLinear) -> FeatureImportance:
    """Return each column's absolute standardised weight, averaged over the scores."""
    return least_squares.compute_weight_importance(
        problem.x.std(axis=0), abs(predictor.weights).mean(axis=1)
    )


def _build_solver_notes(result: NewtonResult, l2: float) -> list[Note]:
    """Return notes on separation, non-convergence and missing standard errors."""
    if result.is_separated:
        text = (
            "Separation: the features tell some training rows' targets with certainty, so some "
            "coefficients have no finite estimate, and there are no standard errors."
        )
        advice = "Use a penalty, or leave out the features with huge coefficients."
        return [Note(text, "critical", advice, (L2_PENALTY_FIX,))]
    if result.history.is_running:
        text = "The fit did not converge: no step lowered the loss any further."
        return [Note(text, "warning", "Raise the penalty, or look for extreme rows.")]
    notes = result.history.build_notes()
    if result.is_perfect_fit:
        text = "Separation: the features tell the target perfectly in the training rows"
        text += ", so only the penalty limits the coefficients." if l2 else "."
        notes.append(Note(text, "warning", "Check that no feature gives the target away."))
    predictor = result.predictor
    if not l2 and not notes and predictor.has_probabilities and predictor.covariances is None:
        text = "There are no standard errors: the coefficients are too many, or nearly collinear."
        notes.append(Note(text, "info", "Use fewer features."))
    return notes
