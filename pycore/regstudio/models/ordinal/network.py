"""A neural network with an ordinal head, trained with a logistic loss on binary tasks.

CORAL models P(y > k) with one shared score. CORN models P(y > k | y ≥ k) with one score per step.
With no hidden layer, they equal the all-threshold model and the continuation ratio.
"""

import dataclasses
from typing import Annotated, Literal

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_number, format_quoted_list
from regstudio.base.memory import Cost, iter_chunks
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    get_setting_fields,
    require_between,
)
from regstudio.base.views import Cell
from regstudio.models.family import Family, FeatureImportance, Fit, Problem, ProblemShape
from regstudio.models.ordinal import continuation_ratio, proportional_odds
from regstudio.models.ordinal.continuation_ratio import ContinuationRatioSettings
from regstudio.models.ordinal.proportional_odds import ProportionalOddsSettings
from regstudio.models.solvers.convergence import SolverHistory
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.network import size
from regstudio.models.solvers.network.optimisers import Adam
from regstudio.models.solvers.network.passes import Backpropagation, NetworkLoss, append_bias_column
from regstudio.models.solvers.network.trainer import MAX_PASS_ACTIVATIONS
from regstudio.models.solvers.network.weights import NetworkWeights
from regstudio.models.solvers.newton import solver
from regstudio.models.solvers.newton.losses import compute_threshold_signs
from regstudio.models.solvers.newton.settings import MaxIterations, Tolerance
from regstudio.models.solvers.scaling import compute_column_scaling
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.network import OrdinalNetwork
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.network import Activation, count_parameters

# Training uses full-batch Adam, with the forward and backward passes of solvers.network.

# Convergence is tested over this many steps, because Adam's loss is not monotonic.
CONVERGENCE_WINDOW = 10
# A window that lowers the loss by less than this fraction is a plateau.
PLATEAU_THRESHOLD = 1e-3


def compute_batch_size(widths: list[int]) -> int:
    """Return the rows per pass that fit in MAX_PASS_ACTIVATIONS, with a minimum of 64."""
    return max(64, MAX_PASS_ACTIVATIONS // sum(widths[1:]))


class BinaryLogisticLoss:
    """The logistic loss of binary tasks whose logits are `outputs + intercepts`.

    `signs` has shape (rows, tasks): 1 for positive, −1 for negative, and 0 where the task excludes
    the row. `outputs` has one column per task, or a single column that all tasks share.
    """

    def __init__(self, intercepts: Array) -> None:
        self.intercepts, self.intercept_gradient, self.total_loss = (
            intercepts,
            np.zeros_like(intercepts),
            0.0,
        )

    def compute_derivatives(self, outputs: Array, signs: Array, out: Array) -> None:
        """Write ∂loss/∂outputs to `out`, and accumulate `total_loss` and `intercept_gradient`."""
        losses = self._compute_losses(outputs, signs)
        derivatives = np.expm1(-losses)
        derivatives *= signs
        self.total_loss += float(losses.sum(dtype=np.float64))
        self.intercept_gradient += derivatives.sum(axis=0)
        out[:] = (
            derivatives
            if out.shape == derivatives.shape
            else derivatives.sum(axis=1, keepdims=True)
        )

    def compute_mean_loss(self, outputs: Array, signs: Array) -> float:
        return float(self._compute_losses(outputs, signs).sum(dtype=np.float64)) / len(signs)

    def _compute_losses(self, outputs: Array, signs: Array) -> Array:
        margins = signs * (outputs + self.intercepts)
        return (np.log1p(np.exp(-abs(margins))) - np.minimum(margins, 0)) * abs(signs)


class FullBatchAdam:
    """A minimiser of the summed BinaryLogisticLoss + l2 / 2 · Σ weights², excluding biases."""

    def __init__(
        self,
        weights: NetworkWeights,
        intercepts: Array,
        activation: Activation,
        training_arrays: tuple[Array, Array],
        l2: float,
    ) -> None:
        """Batch `training_arrays`: inputs from `append_bias_column`, and the loss's signs."""
        self.weights, self.loss = weights, BinaryLogisticLoss(intercepts)
        self.gradient, self.weight_decay = weights.create_zeros_like(), weights.create_zeros_like()
        for matrix in self.weight_decay.matrices:
            matrix[:-1] = l2
        self.row_count, stride = len(training_arrays[0]), compute_batch_size(weights.widths)
        inputs, signs = (
            np.split(array, range(stride, self.row_count, stride)) for array in training_arrays
        )
        self.batches = list(zip(inputs, map(np.asfortranarray, signs), strict=True))
        self.backprop_by_batch_size = {}
        for batch_size in {len(batch) for batch in inputs}:
            # Scaling by `batch_size` converts the batch's mean loss to a sum.
            loss = NetworkLoss(
                self.loss.compute_mean_loss, self.loss.compute_derivatives, batch_size
            )
            self.backprop_by_batch_size[batch_size] = Backpropagation(
                weights, activation, batch_size, loss, self.gradient
            )

    def evaluate_objective(self) -> float:
        """Return the objective, and store its gradient in `gradient` and `loss`."""
        np.multiply(self.weights.flat, self.weight_decay.flat, self.gradient.flat)
        penalty = float((self.gradient.flat * self.weights.flat).sum(dtype=np.float64)) / 2
        self.loss.total_loss, self.loss.intercept_gradient[:] = 0.0, 0
        for inputs, signs in self.batches:
            self.backprop_by_batch_size[len(inputs)].accumulate_gradient(inputs, signs, None)
        return self.loss.total_loss + penalty

    @np.errstate(over="ignore", invalid="ignore")  # a diverged step never becomes `best_parameters`
    def minimize_objective(
        self, learning_rate: float, tolerance: float, history: SolverHistory
    ) -> None:
        """Run Adam, then restore the parameters that had the lowest loss.

        `learning_rate` is halved after a plateau window in which the loss increased at any step.
        """
        parameters = (self.weights.flat, self.loss.intercepts)
        gradients = (self.gradient.flat, self.loss.intercept_gradient)
        optimisers = [Adam(values) for values in parameters]
        best_parameters, best_loss, previous_best = (
            [values.copy() for values in parameters],
            np.inf,
            np.inf,
        )
        window = []
        while history.is_running:
            window.append(self.evaluate_objective() / self.row_count)
            if window[-1] < best_loss:
                best_parameters, best_loss = [values.copy() for values in parameters], window[-1]
            converged = False
            if len(window) == CONVERGENCE_WINDOW:
                converged = bool(np.ptp(window) < CONVERGENCE_WINDOW * tolerance * best_loss)
                if (
                    np.diff(window).max() > 0
                    and previous_best - best_loss < PLATEAU_THRESHOLD * best_loss
                ):
                    learning_rate /= 2
                previous_best, window = best_loss, []
                optimisers[0].flush_subnormals()
            history.record_iteration(best_loss, converged)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.apply_gradient(gradient, learning_rate)
        for values, best_values in zip(parameters, best_parameters, strict=True):
            values[:] = best_values


MIN_ROWS_PER_PARAMETER = 3
SLOW_CONVERGENCE_STEPS = 100


class OrdinalNetworkSettings(Settings, frozen=True):
    head: Annotated[
        Literal["coral", "corn"],
        declare_setting(
            "Head",
            "CORAL shares one score among the cuts, which suits thin top levels. CORN gives each "
            "step its own, which suits levels that are reached in turn.",
            choices={"coral": "CORAL", "corn": "CORN"},
        ),
    ] = "coral"
    hidden: Annotated[
        tuple[Annotated[int, require_between(1, 100_000)], ...],
        declare_setting(
            "Hidden layers",
            "The width of each layer, from the inputs on. With none, the model is linear.",
            tune=(DefaultRange(4, 64),),
            presets={"Small": (16,), "Medium": (32, 16), "Larger": (64, 32)},
        ),
    ] = (16,)
    activation: Annotated[
        Literal["relu", "tanh"],
        declare_setting(
            "Activation function",
            "ReLU is quick and usually good. Tanh gives smoother boundaries.",
            choices={"relu": "ReLU", "tanh": "Tanh"},
        ),
    ] = "relu"
    l2: Annotated[
        float,
        require_between(0, 1e12),
        declare_setting(
            "L2 penalty",
            "Shrinks the weights, never the biases or cut points. Raise it against overfitting.",
            tune=DefaultRange(0.1, 30, is_log=True),
        ),
    ] = 1.0
    learning_rate: Annotated[
        float,
        require_between(1e-6, 1),
        declare_setting(
            "Learning rate",
            "The size of the first updates; it is halved when they overshoot.",
            tune=DefaultRange(0.005, 0.2, is_log=True),
            expert=True,
        ),
    ] = 0.05
    iterations: MaxIterations = 500
    tolerance: Tolerance = 1e-7

    def get_layer_widths(self, column_count: int, class_count: int) -> list[int]:
        return [column_count, *self.hidden, 1 if self.head == "coral" else max(class_count - 1, 1)]


def fit_ordinal_network(
    problem: Problem, settings: OrdinalNetworkSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit a CORAL or CORN model. Raise StudioError if CORN has no rows of the highest class."""
    classes = ObservedClasses.from_problem(problem)
    if settings.head == "corn" and (
        unreached := problem.class_labels[classes.class_indices[-1] + 1 :]
    ):
        raise StudioError(
            "CORN needs training rows for every step, and none reaches "
            f"{format_quoted_list(unreached)}. Leave such levels out, or use CORAL.",
            Fix("Use CORAL", {"settings": {"head": "coral"}}),
            option="levels",
        )
    fit = (_fit_network if settings.hidden else _fit_linear_model)(problem, classes, settings)
    widths = settings.get_layer_widths(problem.x.shape[1], len(classes.class_indices))
    # CORAL's cut points replace the bias of its output.
    parameter_count = count_parameters(widths) + len(classes.class_indices) - 1 - widths[-1]
    facts: dict[str, Cell] = {
        "head": settings.head.upper(),
        "activation": settings.activation if settings.hidden else "none",
        "layers": " → ".join(map(str, widths)),
        "parameters": parameter_count,
        "training_rows": len(classes.y),
        "rows_per_parameter": len(classes.y) / parameter_count,
    }
    return dataclasses.replace(
        fit,
        notes=[*fit.notes, *_build_overfitting_notes(len(classes.y) / parameter_count)],
        facts={**fit.facts, **facts},
        name_suffix=settings.head.upper(),
    )


def _fit_network(
    problem: Problem, classes: ObservedClasses, settings: OrdinalNetworkSettings
) -> Fit[SingleCategoricalPredictor]:
    """Train a network with hidden layers on standardised features, by full-batch Adam."""
    x, is_coral = problem.x, settings.head == "coral"
    center, scale, is_varying = compute_column_scaling(x)
    inputs = np.empty((len(x), x.shape[1] + 1), np.float32)
    for rows in iter_chunks(len(x), 64 * x.shape[1]):
        inputs[rows] = append_bias_column((x[rows] - center) / scale)
    signs = compute_threshold_signs(classes.y).T.astype(np.float32)
    if not is_coral:
        signs *= classes.y[:, None] >= np.arange(signs.shape[1])  # step k uses only rows with y ≥ k
    intercepts = np.log((signs > 0).sum(axis=0) / (signs < 0).sum(axis=0)).astype(np.float32)

    weights = NetworkWeights(settings.get_layer_widths(x.shape[1], len(classes.class_indices)))
    weights.initialize_uniform(settings.activation, problem.create_rng())
    # Zero the weights of constant columns: they cannot be learnt, and must not affect new rows.
    weights.matrices[0][:-1][~is_varying] = 0
    history = SolverHistory(problem.progress, settings.iterations)
    optimiser = FullBatchAdam(
        weights, intercepts, settings.activation, (inputs, signs), settings.l2
    )
    optimiser.minimize_objective(settings.learning_rate, settings.tolerance, history)

    layers = weights.to_layers(settings.activation)
    network = OrdinalNetwork(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        head="coral" if is_coral else "continuation",
        layers=layers,
        center=center,
        scale=scale,
        # Sorting CORAL's intercepts never increases the loss.
        intercepts=-np.sort(-intercepts) if is_coral else intercepts,
    )
    importance = np.abs(layers.matrices[0][:-1], dtype=float).mean(axis=1) * x.std(axis=0) / scale
    return Fit(
        network,
        notes=[*classes.build_notes(), *_build_convergence_notes(history)],
        facts=history.build_facts(),
        curves=history.build_curves(problem, "Lowest loss per row, with the penalty"),
        importance=FeatureImportance("First-layer weight", importance),
    )


def _fit_linear_model(
    problem: Problem, classes: ObservedClasses, settings: OrdinalNetworkSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit the equivalent linear model, whose objective is convex, by Newton's method."""
    l2, iterations, tolerance = settings.l2, settings.iterations, settings.tolerance
    if settings.head == "corn":
        corn_settings = ContinuationRatioSettings(l2=l2, iterations=iterations, tolerance=tolerance)
        fit, model_name = (
            continuation_ratio.fit_steps(problem, classes, corn_settings),
            "the continuation ratio",
        )
    else:
        coral_settings = ProportionalOddsSettings(
            loss="all_threshold", l2=l2, iterations=iterations, tolerance=tolerance
        )
        fit, model_name = (
            proportional_odds.fit_proportional_odds(problem, coral_settings),
            "the all-threshold model",
        )
        assert isinstance(fit.predictor, CategoricalLinear)
        predictor = msgspec.structs.replace(fit.predictor, head="coral")
        fit = dataclasses.replace(fit, predictor=predictor)
    note = Note(
        f"With no hidden layer this is {model_name}.", "warning", "Add a layer to follow curves."
    )
    return dataclasses.replace(fit, notes=[*fit.notes, note])


def _build_convergence_notes(history: SolverHistory) -> list[Note]:
    """Return the solver's notes, downgraded to "info" if the last steps gained under 1%.

    A network's loss can decrease slowly for many iterations with little effect on predictions.
    """
    if (
        history.losses[-SLOW_CONVERGENCE_STEPS:][0] > 1.01 * history.losses[-1]
        or history.max_iterations < SLOW_CONVERGENCE_STEPS
    ):
        return history.build_notes()
    advice = (
        f"Its last {SLOW_CONVERGENCE_STEPS} gained under 1%, so more will probably change little."
    )
    return [
        msgspec.structs.replace(note, severity="info", advice=advice)
        for note in history.build_notes()
    ]


def _build_overfitting_notes(rows_per_parameter: float) -> list[Note]:
    """Return a warning if `rows_per_parameter` is below MIN_ROWS_PER_PARAMETER."""
    if rows_per_parameter >= MIN_ROWS_PER_PARAMETER:
        return []
    text = f"Training rows per parameter: only {format_number(rows_per_parameter, 2)}. The network "
    text += "can learn them by heart." if rows_per_parameter < 1 else "may overfit."
    advice = "Use narrower layers, fewer features or a higher penalty, and trust only test rows."
    return [Note(text, "warning", advice)]


def estimate_cost(shape: ProblemShape, settings: OrdinalNetworkSettings) -> Cost:
    """Estimate the cost of training, or of the equivalent linear model if `hidden` is empty."""
    if not settings.hidden:
        _reject_ignored_settings(settings)
        return (
            continuation_ratio.estimate_cost(shape, settings)
            if settings.head == "corn"
            else solver.estimate_newton_cost(shape, settings)
        )
    row_count, widths = (
        shape.row_count,
        settings.get_layer_widths(shape.column_count, shape.class_count),
    )
    batch_size = max(1, min(row_count, compute_batch_size(widths)))
    step_seconds = (
        size.estimate_epoch_seconds(widths, row_count, batch_size)
        + 4e-8 * row_count * shape.class_count
        + 1e-4
    )
    return Cost(
        size.estimate_training_bytes(widths, row_count, batch_size)
        + row_count * (8 * shape.column_count + 30 * shape.class_count),
        settings.iterations * step_seconds,
        [size.check_network_size(widths)],
        "Use a smaller network, or fewer rows.",
    )


def _reject_ignored_settings(settings: OrdinalNetworkSettings) -> None:
    """Raise StudioError if a setting that requires a hidden layer differs from its default."""
    for field in get_setting_fields(OrdinalNetworkSettings):
        needs_layers = field.name in ("activation", "learning_rate")
        if needs_layers and getattr(settings, field.name) != field.default:
            raise StudioError(
                f"{field.label} ({field.name}) would be ignored: it needs a hidden layer.",
                Fix("Use its default", {"settings": {field.name: field.default}}),
                option=field.name,
            )


ORDINAL_NETWORK = Family(
    "ordinal_network",
    "Ordinal network",
    "A neural network that keeps the levels in order. For levels that do not rise steadily with "
    "the features; it needs more rows, and is harder to explain.",
    OrdinalNetworkSettings,
    fit_ordinal_network,
    estimate_cost,
)
