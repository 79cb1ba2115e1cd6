"""The continuation ratio: a sequence of binary models, one for each step between classes.

P(y = k | y ≥ k) = G(θₖ − x · βₖ). Step k is fitted independently, on the rows with y ≥ k.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix
from regstudio.base.settings import Settings
from regstudio.base.views import Cell, TableView
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.ordinal.proportional_odds import build_cumulative_link_model
from regstudio.models.solvers.convergence import SolverHistory
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton import solver
from regstudio.models.solvers.newton.settings import (
    L2Penalty,
    LinkSetting,
    MaxIterations,
    SolverSettings,
    Tolerance,
)
from regstudio.models.solvers.newton.solver import NewtonResult, build_linear_fit
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


class ContinuationRatioSettings(Settings, frozen=True):
    link: LinkSetting = "logit"
    l2: L2Penalty = 1.0
    iterations: MaxIterations = 500
    tolerance: Tolerance = 1e-7


def fit_continuation_ratio(
    problem: Problem, settings: ContinuationRatioSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit the continuation ratio. Raise StudioError if a class has no training rows."""
    classes = ObservedClasses.from_problem(problem)
    if classes.unobserved_labels:
        raise StudioError(
            "A continuation ratio needs training rows at every level, and there are none at "
            f"{format_quoted_list(classes.unobserved_labels)}. Leave such levels out, or use "
            "another model.",
            Fix("Use proportional odds", {"model": "proportional_odds"}),
            option="levels",
        )
    return fit_steps(problem, classes, settings)


def fit_steps(
    problem: Problem, classes: ObservedClasses, settings: ContinuationRatioSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit a binary model of P(y > k | y ≥ k) for each step k between the observed classes."""
    step_count, free_mask, steps = (
        len(classes.class_indices) - 1,
        np.zeros(problem.x.shape[1], bool),
        [],
    )
    for step in range(step_count):
        at_risk = classes.y >= step
        binary = ObservedClasses.from_binary_target(classes.y[at_risk] > step)
        progress = problem.progress.part(
            step / step_count, (step + 1) / step_count, f"Step {step + 1}"
        )
        model = build_cumulative_link_model(binary, settings.link, free_mask)
        steps.append(
            solver.solve_linear_model(problem.x[at_risk], binary, model, settings, progress)
        )
    facts = {"last_step_rows": int(classes.row_counts[-2:].sum())}
    fit = build_linear_fit(problem, classes, _merge_steps(classes, steps), settings.l2, facts=facts)
    return replace(fit, tables=[_build_step_table(classes, steps)])


def _merge_steps(classes: ObservedClasses, steps: list[NewtonResult]) -> NewtonResult:
    """Combine the binary results of `steps` into one result with a continuation head."""
    predictors = [step.predictor for step in steps]
    covariances = [
        predictor.covariances for predictor in predictors if predictor.covariances is not None
    ]
    has_covariances = len(covariances) == len(predictors)
    merged = CategoricalLinear(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        head="continuation",
        link=predictors[0].link,
        intercepts=np.concatenate([predictor.intercepts for predictor in predictors]),
        weights=np.hstack([predictor.weights for predictor in predictors]),
        shared_mask=~predictors[0].shared_mask,
        omitted_mask=np.hstack([predictor.omitted_mask for predictor in predictors]),
        covariances=np.concatenate(covariances) if has_covariances else None,
    )
    # Merge the histories, padding each shorter one with its final loss.
    length = max(len(step.history.losses) for step in steps)
    row_fractions = classes.row_counts[::-1].cumsum()[:0:-1] / len(classes.y)
    padded = [np.pad(s.history.losses, (0, length - len(s.history.losses)), "edge") for s in steps]
    history, converged = steps[0].history, all(step.history.has_converged for step in steps)
    return NewtonResult(
        merged,
        SolverHistory(
            history.progress,
            history.max_iterations,
            (row_fractions @ np.array(padded)).tolist(),
            converged,
        ),
        sum(step.loss for step in steps),
        sum(step.parameter_count for step in steps),
        all(step.is_perfect_fit for step in steps),
        any(step.is_separated for step in steps),
    )


def _build_step_table(classes: ObservedClasses, steps: list[NewtonResult]) -> TableView:
    """Return a table of each step's row counts and convergence status."""
    rows: list[list[Cell]] = []
    for index, ((low, high), step) in enumerate(
        zip(pairwise(classes.observed_labels), steps, strict=True)
    ):
        at_risk_count, continued_count = (
            int(classes.row_counts[index:].sum()),
            int(classes.row_counts[index + 1 :].sum()),
        )
        converged = (
            "no: separation" if step.is_separated else step.history.build_facts()["converged"]
        )
        rows.append([f"{low}|{high}", at_risk_count, continued_count, converged])
    return TableView(
        "Rows behind each step",
        ["Step", "Rows", "Went on", "Converged"],
        rows,
        "Each step sees only the rows that reached it. The last is all the evidence for the top.",
    )


def estimate_cost(shape: ProblemShape, settings: SolverSettings) -> Cost:
    """Estimate the cost of one binary fit per step, including covariances if `l2` is 0."""
    row_count, column_count = shape
    step_cost, step_count = (
        solver.estimate_newton_cost(ProblemShape(row_count, column_count, 2), settings),
        max(shape.class_count - 1, 1),
    )
    covariance_bytes = (
        0
        if settings.l2
        else 16 * step_count * min(column_count + 1, solver.MAX_DIRECT_PARAMETERS) ** 2
    )
    memory_bytes = (
        step_cost.memory_bytes
        + 8 * row_count * column_count
        + covariance_bytes
        + 30 * step_count * column_count
    )
    return step_cost._replace(
        memory_bytes=memory_bytes, seconds=step_cost.seconds * (step_count + 1) / 2
    )


CONTINUATION_RATIO = Family(
    "continuation_ratio",
    "Continuation ratio",
    "For levels that are reached one after another, such as stages: each step has its own "
    "coefficients. Needs training rows at every level.",
    ContinuationRatioSettings,
    fit_continuation_ratio,
    estimate_cost,
)
