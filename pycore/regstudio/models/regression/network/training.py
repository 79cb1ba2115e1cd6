"""Training one regression network, with its learning curve."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.memory import iter_chunks
from regstudio.base.notes import Fix
from regstudio.base.progress import Progress
from regstudio.base.views import Figure, Series
from regstudio.models.family import Problem
from regstudio.models.regression.network.settings import NetworkSettings
from regstudio.models.solvers.curves import MAX_CURVE_ROWS, build_error_figure
from regstudio.models.solvers.network.passes import (
    SQUARED_ERROR,
    WEIGHTED_SQUARED_ERROR,
    NetworkLoss,
    append_bias_column,
)
from regstudio.models.solvers.network.trainer import (
    EarlyStopping,
    NetworkTrainer,
    TrainerConfig,
    TrainingArrays,
    compute_cosine_decay,
)
from regstudio.models.solvers.network.weights import (
    NetworkWeights,
    OutputActivation,
    draw_activations,
    prune_weights,
)
from regstudio.models.solvers.scaling import ColumnScaling, compute_column_scaling
from regstudio.prediction.predictors.activations import ActivationSpec
from regstudio.prediction.predictors.network import DenseLayers, NetworkPredictor

# Scoring a row costs a third of training on it, so the training curve uses a sample.
MIN_CURVE_ROWS = 200


class TargetScaler(NamedTuple):
    """The affine map target = center + scale × network output."""

    center: float
    scale: float

    def transform(self, y: Array) -> Array:
        """Scale `y` and round it to 2⁻²⁰, so that a change of units gives identical values."""
        return np.round((y - self.center) / (self.scale or 1.0) * 2**20) / 2**20


class TrainingData(NamedTuple):
    """A problem's scaled inputs and targets, shared by the members of an ensemble."""

    problems: list[Problem]  # one for each target
    parent_networks: list[NetworkPredictor]  # one for each target, or empty
    input_scaling: ColumnScaling
    target_scalers: list[TargetScaler]
    training_arrays: TrainingArrays
    # Scored after each epoch. Early stopping monitors the last entry.
    evaluation_sets: dict[str, TrainingArrays]

    @classmethod
    def from_problem(cls, problem: Problem, output: OutputActivation) -> TrainingData:
        """Scale the rows of `problem`, reusing the parent networks' scaling for a warm start."""
        problems = [problem, *problem.extra_targets]
        parents = [
            target_problem.parent_predictor
            for target_problem in problems
            if isinstance(target_problem.parent_predictor, NetworkPredictor)
        ]
        if parents:
            first_parent = parents[0]
            input_scaling = ColumnScaling(
                first_parent.center, first_parent.scale, np.ones(len(first_parent.scale), bool)
            )
            target_scalers = [
                TargetScaler(parent.target_center, parent.target_scale) for parent in parents
            ]
        else:
            input_scaling = compute_column_scaling(problem.x)
            # A bounded output would lose its meaning on a shifted target.
            target_scalers = [
                TargetScaler(float(target_problem.y.mean()), float(target_problem.y.std()))
                if output == "linear"
                else TargetScaler(0.0, 1.0)
                for target_problem in problems
            ]

        def build_arrays(
            x: Array, targets: list[Array], sample_weight: Array | None
        ) -> TrainingArrays:
            inputs = np.empty((len(x), x.shape[1] + 1), np.float32)
            for batch in iter_chunks(len(x), 64 * x.shape[1]):
                inputs[batch] = append_bias_column(
                    (x[batch] - input_scaling.center) / input_scaling.scale
                )
            columns = [
                scaler.transform(y) for scaler, y in zip(target_scalers, targets, strict=True)
            ]
            if problem.sample_weight is not None:
                columns.append(np.ones(len(x)) if sample_weight is None else sample_weight)
            return TrainingArrays(inputs, np.column_stack(columns).astype(np.float32))

        row_count = len(problem.y)
        training = build_arrays(
            problem.x, [target_problem.y for target_problem in problems], problem.sample_weight
        )
        sample_size = (
            np.clip(row_count // 8, MIN_CURVE_ROWS, MAX_CURVE_ROWS)
            if problem.validation
            else MAX_CURVE_ROWS
        )
        sample_indices = problem.create_rng().permutation(row_count)[:sample_size]
        evaluation_sets = {}
        if problem.needs_curves or not problem.validation:
            evaluation_sets["Training"] = TrainingArrays(
                training.inputs[sample_indices], training.targets[sample_indices]
            )
        if problem.validation:
            targets = [
                target_problem.validation.y
                for target_problem in problems
                if target_problem.validation
            ]
            evaluation_sets["Validation"] = build_arrays(
                problem.validation.x, targets, problem.validation_sample_weight
            )
        return cls(problems, parents, input_scaling, target_scalers, training, evaluation_sets)

    @property
    def problem(self) -> Problem:
        return self.problems[0]

    @property
    def loss(self) -> NetworkLoss:
        return SQUARED_ERROR if self.problem.sample_weight is None else WEIGHTED_SQUARED_ERROR

    @property
    def target_variance(self) -> float:
        """The sum of the scaled targets' variances."""
        pairs = zip(self.problems, self.target_scalers, strict=True)
        return sum((problem.target_scale / (scaler.scale or 1.0)) ** 2 for problem, scaler in pairs)

    def compute_target_rmse(self, outputs: Array, targets: Array) -> list[float]:
        """Return each target's RMSE, in its original units."""
        errors = []
        for index, (center, scale) in enumerate(self.target_scalers):
            columns = [outputs[:, index], targets[:, index]]
            pair = np.array(columns, np.float64)
            errors.append(float(self.problems[index].compute_rmse(*(pair * scale + center))))
        return errors


@dataclass
class MemberTrainer:
    """The training loop of one network, with early stopping and an RMSE history."""

    training_data: TrainingData
    settings: NetworkSettings
    rng: np.random.Generator
    initial_layers: DenseLayers | None = None  # for a warm start
    # The RMSE, indexed by evaluation set, epoch and target.
    rmse_history: dict[str, list[list[float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settings, training_data = self.settings, self.training_data
        if self.initial_layers:
            weights = NetworkWeights.from_layers(self.initial_layers)
            activation = self.initial_layers.activation
        else:
            weights, activation = self._initialize_network()
        config = TrainerConfig(
            activation,
            training_data.loss,
            settings.optimiser,
            min(settings.batch_size, len(training_data.training_arrays.inputs)),
            settings.dropout,
            settings.l2,
            preserve_sparsity=bool(self.initial_layers) or settings.density < 1,
        )
        self.trainer = NetworkTrainer(weights, config, self.rng)
        min_improvement = settings.min_improvement * training_data.target_variance
        self.early_stopping = EarlyStopping(
            weights, self._evaluate_epoch(), settings.patience, min_improvement
        )
        if self.initial_layers:
            self.early_stopping.mark_initial_as_best()

    def _initialize_network(self) -> tuple[NetworkWeights, ActivationSpec]:
        """Return random initial weights, pruned to `settings.density`, and the activations."""
        settings, rng = self.settings, self.rng
        is_varying = self.training_data.input_scaling.is_varying
        widths = settings.get_layer_widths(len(is_varying), len(self.training_data.problems))
        activation = draw_activations(widths, settings.activations, settings.output, rng)
        weights = NetworkWeights(widths)
        weights.initialize_uniform(activation, rng)
        prune_weights(weights, [settings.density] * (len(widths) - 2), rng)
        # A constant column's weights cannot be learnt, so zero them: new rows may differ in it.
        weights.matrices[0][:-1][~is_varying] = 0
        return weights, activation

    def train_network(self, progress: Progress) -> DenseLayers:
        """Return the best epoch's layers. Raise StudioError if training diverges with no gain."""
        settings, stopping = self.settings, self.early_stopping
        build_figure = (
            self.build_learning_curve if self.training_data.problem.needs_curves else None
        )
        for epoch in range(settings.epochs):
            text = f"Epoch {epoch + 1} of {settings.epochs}"
            epoch_rate = settings.learning_rate
            if settings.schedule == "cosine":
                epoch_rate = compute_cosine_decay(epoch_rate, epoch, settings.epochs)
            for epoch_fraction in self.trainer.train_epoch(
                self.training_data.training_arrays, epoch_rate
            ):
                progress.report((epoch + epoch_fraction) / settings.epochs, text, build_figure)
            stopping.record_epoch(self._evaluate_epoch())
            if stopping.should_stop or progress.stop_requested():
                break
        if stopping.has_diverged and not stopping.best_loss < stopping.initial_loss:
            raise StudioError(
                f"Training diverged in epoch {stopping.epoch_count}: the error grew without bound. "
                "Lower the learning rate.",
                build_learning_rate_fix(settings),
                option="learning_rate",
            )
        stopping.restore_best_weights()
        return self.trainer.weights.to_layers(self.trainer.config.activation)

    def _evaluate_epoch(self) -> float:
        """Append to `rmse_history`, and return the loss that early stopping monitors."""
        training_data = self.training_data
        for name, (inputs, targets) in training_data.evaluation_sets.items():
            outputs = self.trainer.compute_outputs(inputs)
            if training_data.problem.needs_curves:
                self.rmse_history.setdefault(name, []).append(
                    training_data.compute_target_rmse(outputs, targets)
                )
        return training_data.loss.compute_mean(outputs, targets)

    def build_learning_curve(self, target_index: int = 0) -> Figure:
        """Plot one target's RMSE against the epoch, and mark the best epoch."""
        stopping = self.early_stopping
        epoch_slice = slice(1, 1 + stopping.epoch_count - int(stopping.has_diverged))
        errors = {
            name: np.array(values)[epoch_slice, target_index]
            for name, values in self.rmse_history.items()
        }
        figure = build_error_figure("Epoch", range(epoch_slice.start, epoch_slice.stop), errors)
        if not stopping.best_epoch:
            return figure
        monitored_rmse = [epoch[target_index] for epoch in list(self.rmse_history.values())[-1]]
        best_series = Series(
            "Best epoch", "points", [stopping.best_epoch], [monitored_rmse[stopping.best_epoch]]
        )
        return replace(figure, series=(*figure.series, best_series))


def build_learning_rate_fix(settings: NetworkSettings) -> Fix:
    """Return a fix that divides the learning rate by 10, to a minimum of 1e-6."""
    new_rate = max(float(f"{settings.learning_rate / 10:.3g}"), 1e-6)
    return Fix(f"Use a learning rate of {new_rate:g}", {"settings": {"learning_rate": new_rate}})
