"""One training job of `regstudio net`, implemented with `NetworkTrainer`."""

from collections.abc import Callable
from typing import cast

import numpy as np

from regstudio.base.arrays import Array, make_strided_slice
from regstudio.base.errors import StudioError
from regstudio.base.files import read_file
from regstudio.base.formatting import format_count, format_list
from regstudio.base.memory import iter_chunks, require_memory
from regstudio.base.progress import Progress
from regstudio.exchange.bbnet import tokens
from regstudio.exchange.bbnet.reader import read_bbnet
from regstudio.exchange.bbnet.writer import BbnetExport, export_layers, fold_input_scaling
from regstudio.interfaces.cli.net.arguments import NetArguments
from regstudio.interfaces.cli.net.samples import load_samples
from regstudio.models.solvers.network.passes import (
    SQUARED_ERROR,
    WEIGHTED_SQUARED_ERROR,
    NetworkLoss,
)
from regstudio.models.solvers.network.size import check_network_size, estimate_training_bytes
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
    check_target_range,
    draw_activations,
    prune_weights,
)
from regstudio.prediction.predictors.activations import Activation
from regstudio.prediction.predictors.network import DenseLayers


class WeightNormalizer:
    """BBTools' `normalize`: a step callback that moves non-zero weights towards their z-scores.

    Each call moves each layer by the fraction `step_size`, which then decays by `decay_factor`.
    """

    def __init__(self, weights: NetworkWeights, step_size: float, decay_factor: float) -> None:
        self.weights, self.step_size, self.decay_factor = weights, step_size, decay_factor

    def __call__(self) -> None:
        if self.step_size <= 1e-4:
            return
        for matrix in self.weights.matrices:
            is_nonzero = matrix[:-1] != 0
            if (values := matrix[:-1][is_nonzero]).size:
                z_scores = (values - values.mean()) / max(values.std(), 1e-3)
                matrix[:-1][is_nonzero] = values + self.step_size * (z_scores - values)
        self.step_size *= self.decay_factor


class HardExampleSampler:
    """BBTools' `sort`: a sampler of the rows with the highest priority.

    A row's priority is its latest error minus epoch / 256, for the epoch that last used it.
    """

    def __init__(self, examples: TrainingArrays, sample_size: int) -> None:
        self.examples, self.sample_size = examples, sample_size
        self.priorities = np.ones(len(examples.inputs), np.float32)

    def select_rows(self) -> Array:
        return np.argsort(-self.priorities, kind="stable")[: self.sample_size]

    def update_priorities(self, row_indices: Array, epoch: int, trainer: NetworkTrainer) -> None:
        """Recompute the priorities of `row_indices`, which were trained on in `epoch`."""
        inputs, targets = self.examples
        for chunk in iter_chunks(len(row_indices), 16 * inputs.shape[1]):
            chunk_rows: Array = row_indices[chunk]
            outputs = trainer.compute_outputs(inputs[chunk_rows])
            expected: Array = targets[chunk_rows, : outputs.shape[1]]
            errors = np.abs(outputs - expected)
            self.priorities[chunk_rows] = errors.mean(axis=1) - epoch / 256


def initialize_layers(request: NetArguments, rng: np.random.Generator) -> DenseLayers:
    """Return the initial network: the one in `netin`, or a new random one."""
    params = request.parameters
    hidden = [*map(_parse_activation, params.hidden)]
    final = cast(OutputActivation, _parse_activation(params.final))
    if params.netin:
        layers = read_bbnet(read_file(params.netin), params.netin)
        matches_netin = {
            "dims": list(params.dims) == layers.widths,
            "hidden": {name for layer in layers.unit_activations[:-1] for name in layer}
            <= set(hidden),
            "final": set(layers.unit_activations[-1]) == {final},
        }
        if conflicting_keys := [
            key
            for key, is_match in matches_netin.items()
            if key in request.explicit_names and not is_match
        ]:
            raise StudioError(
                f"Leave out {format_list(conflicting_keys)}: {params.netin} has different values."
            )
        return layers
    input_count, *hidden_widths, output_count = params.dims
    padded_widths = (width + (-width % 8 if params.pad8 else 0) for width in hidden_widths)
    widths = [input_count, *padded_widths, output_count]
    check_network_size(widths)
    activations, weights = draw_activations(widths, hidden, final, rng), NetworkWeights(widths)
    weights.initialize_uniform(activations, rng)
    densities = [params.density] * len(hidden_widths)
    if hidden_widths and params.density1 > 0:
        densities[0] = params.density1
    prune_weights(weights, densities, rng, params.edgeblock)
    return weights.to_layers(activations)


def _parse_activation(text: str) -> Activation:
    """Return the activation named by `text`. Raise StudioError if .bbnet has no such one."""
    name = "SIG" if text == "sigmoid" else text.upper()
    if name not in tokens.ACTIVATIONS:
        supported_names = format_list(map(str.lower, tokens.ACTIVATIONS), 9)
        raise StudioError(
            f"hidden has no activation “{text}”. A .bbnet file can hold {supported_names}."
        )
    return tokens.ACTIVATIONS[name]


# The number of training rows on which the logged trainMSE is computed.
LOG_SAMPLE_SIZE = 2_000


class TrainingJob:
    """A training job. The constructor loads and validates everything before training starts."""

    def __init__(self, request: NetArguments, progress: Progress) -> None:
        self.parameters = params = request.parameters
        weight_rng, split_rng, shuffle_rng = np.random.default_rng(params.seed % 2**64).spawn(3)
        initial_layers = initialize_layers(request, weight_rng)
        input_count, *_, output_count = initial_layers.widths
        self.samples = samples = load_samples(
            params, input_count, output_count, split_rng, progress
        )
        training = samples.training
        self.notes = [
            note
            for index, activation in enumerate(initial_layers.unit_activations[-1])
            for note in check_target_range(
                activation, training.targets[:, index], f"Target {index + 1}"
            )
        ]
        row_count = len(training.inputs)
        batch_size = min(params.batch, row_count)
        require_memory(
            estimate_training_bytes(initial_layers.widths, row_count, batch_size),
            "Training",
            "Use a smaller batch.",
        )
        self.weights = NetworkWeights.from_layers(initial_layers)
        self.weights.matrices[0][:-1][samples.inverse_scale == 0] = 0
        config = TrainerConfig(
            initial_layers.activation,
            self._select_loss(training),
            "adam",
            batch_size,
            l2=params.wd,
            preserve_sparsity=True,
            disable_microbatches=params.threads > 1,
            step_callback=WeightNormalizer(self.weights, params.normfactor, params.normshrink)
            if params.normalize
            else None,
        )
        self.trainer = NetworkTrainer(self.weights, config, shuffle_rng)
        self.has_validation_rows = len(samples.validation.inputs) > 0
        self.export_network()

    @np.errstate(over="ignore", invalid="ignore")  # divergence is detected from the loss
    def train_network(self, progress: Progress, log: Callable[[str], None]) -> str:
        """Train, restore the best weights if there are validation rows, and return a summary."""
        params, training = self.parameters, self.samples.training
        sample = TrainingArrays(
            *(part[make_strided_slice(len(part), LOG_SAMPLE_SIZE)].copy() for part in training)
        )
        monitored_rows = self.samples.validation if self.has_validation_rows else sample
        stopping = EarlyStopping(self.weights, self.compute_mse(monitored_rows), params.epochs, 0)
        if params.netin:
            stopping.mark_initial_as_best()
        sampler = (
            HardExampleSampler(training, params.setsize) if params.sort and params.setsize else None
        )
        suffix = ""
        for epoch in range(params.epochs):
            rate = compute_cosine_decay(params.lr, epoch, params.epochs)
            row_indices = sampler.select_rows() if sampler else None
            for fraction in self.trainer.train_epoch(training, rate, row_indices):
                progress.report(
                    (epoch + fraction) / params.epochs,
                    f"Epoch {epoch + 1} of {params.epochs}{suffix}",
                )
                if progress.stop_requested():
                    break
            if sampler and row_indices is not None:
                sampler.update_priorities(row_indices, epoch + 1, self.trainer)
            stopping.record_epoch(loss := self.compute_mse(monitored_rows))
            if self.has_validation_rows:
                suffix = f" valMSE={loss:.6g} best={stopping.best_loss:.6g}"
            log(f"epoch {epoch + 1} lr={rate:.5f} trainMSE={self.compute_mse(sample):.6g}{suffix}")
            if stopping.has_diverged or progress.stop_requested():
                break
        verb = "Diverged in" if stopping.has_diverged else "Ran"
        summary = f"{verb} {format_count(stopping.epoch_count, 'epoch')}"
        if stopping.has_diverged and not (
            self.has_validation_rows and stopping.best_loss < stopping.initial_loss
        ):
            raise StudioError(f"{summary}: the error grew without bound. Lower lr.")
        if not self.has_validation_rows:
            return f"{summary}, and kept the last."
        stopping.restore_best_weights()
        best_weights_text = (
            f"epoch {stopping.best_epoch}" if stopping.best_epoch else "the weights of netin"
        )
        return f"{summary}, and kept {best_weights_text} (valMSE={stopping.best_loss:.6g})."

    def compute_mse(self, rows: TrainingArrays) -> float:
        return self._select_loss(rows).compute_mean(
            self.trainer.compute_outputs(rows.inputs), rows.targets
        )

    def export_network(self) -> BbnetExport:
        """Fold the input scaling into the weights, and return the verified .bbnet export."""
        _, _, center, inverse_scale, raw_inputs = self.samples
        layers = self.weights.to_layers(self.trainer.config.activation)
        folded_layers = fold_input_scaling(layers, inverse_scale, -center * inverse_scale)
        return export_layers(
            folded_layers, raw_inputs, layers.compute_outputs((raw_inputs - center) * inverse_scale)
        )

    def _select_loss(self, rows: TrainingArrays) -> NetworkLoss:
        is_weighted = rows.targets.shape[1] > self.weights.widths[-1]
        return WEIGHTED_SQUARED_ERROR if is_weighted else SQUARED_ERROR
