"""Mini-batch training of any dense network on any loss. The caller runs the epochs."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.models.solvers.network.optimisers import OPTIMIZERS
from regstudio.models.solvers.network.passes import (
    PREFER_GEMV,
    Backpropagation,
    ForwardPass,
    NetworkLoss,
)
from regstudio.models.solvers.network.weights import NetworkWeights
from regstudio.prediction.predictors.activations import ActivationSpec

# Training has diverged if the loss exceeds this multiple of max(initial_loss, 1).
DIVERGENCE_FACTOR = 1e4


class EarlyStopping:
    """Tracks the best epoch's weights, and signals a stop on divergence or after `patience`."""

    def __init__(
        self, weights: NetworkWeights, initial_loss: float, patience: int, min_improvement: float
    ) -> None:
        self.weights, self.initial_loss = weights, initial_loss
        self.patience, self.min_improvement = patience, min_improvement
        self.best_parameters, self.best_loss = weights.flat.copy(), float("inf")
        self.epoch_count = self.best_epoch = self.last_improved_epoch = 0
        self.last_improved_loss = self.best_loss
        self.has_diverged = False

    def mark_initial_as_best(self) -> None:
        """Make the initial weights the best so far, so a warm start changes only if it improves."""
        self.best_loss = self.last_improved_loss = self.initial_loss

    def record_epoch(self, loss: float) -> None:
        """Record an epoch's loss, and save the weights if it is the lowest so far."""
        self.epoch_count += 1
        self.has_diverged = not loss <= DIVERGENCE_FACTOR * max(self.initial_loss, 1)
        if loss < self.best_loss:
            self.best_parameters[:], self.best_loss, self.best_epoch = (
                self.weights.flat,
                loss,
                self.epoch_count,
            )
        if loss < self.last_improved_loss - self.min_improvement:
            self.last_improved_loss, self.last_improved_epoch = loss, self.epoch_count

    @property
    def should_stop(self) -> bool:
        return self.has_diverged or self.epoch_count - self.last_improved_epoch >= self.patience

    def restore_best_weights(self) -> None:
        self.weights.flat[:] = self.best_parameters


# Shuffled rows are copied one chunk of batches at a time, never the whole table at once.
MAX_CHUNK_BATCHES, MAX_CHUNK_ROWS = 128, 8_192
# Each step's dropout mask is a slice of one long random array, at one of this many offsets.
MASK_OFFSET_COUNT = 65_536
# The activations of one pass should fit in the CPU cache. Larger batches are split into
# microbatches, but not so small that reading the weights dominates. gemv needs larger ones.
MAX_PASS_ACTIVATIONS, MIN_MICROBATCH_ROWS = 524_288 if PREFER_GEMV else 65_536, 256


class TrainingArrays(NamedTuple):
    inputs: Array  # from `append_bias_column`
    targets: Array  # one row per input row, in the format that the loss expects


class TrainerConfig(NamedTuple):
    activation: ActivationSpec
    loss: NetworkLoss
    optimizer: str
    batch_size: int
    dropout: float = 0.0
    l2: float = 0.0  # l2 × weight is added to each weight's gradient; biases are exempt
    preserve_sparsity: bool = False  # a weight that starts as 0 is a pruned edge, and stays 0
    step_callback: Callable[[], None] | None = None
    disable_microbatches: bool = False  # threaded BLAS would synchronise on each microbatch


def compute_microbatch_size(widths: Sequence[int]) -> int:
    """Return the maximum row count of one pass through a network with these layer widths."""
    return max(MIN_MICROBATCH_ROWS, 2 ** int(math.log2(MAX_PASS_ACTIVATIONS / sum(widths[1:]))))


def compute_cosine_decay(learning_rate: float, epoch: int, epoch_count: int) -> float:
    """Return the cosine schedule's rate: `learning_rate` at epoch 0, near 0 at the last epoch."""
    return learning_rate * (1 + math.cos(math.pi * epoch / epoch_count)) / 2


class NetworkTrainer:
    """Updates `weights` in place by mini-batch gradient descent."""

    def __init__(
        self, weights: NetworkWeights, config: TrainerConfig, rng: np.random.Generator
    ) -> None:
        self.weights, self.config, self.rng = weights, config, rng
        self._optimizer = OPTIMIZERS[config.optimizer](weights.flat)
        self._gradient, self._weight_decay = (
            weights.create_zeros_like(),
            weights.create_zeros_like(),
        )
        for matrix in self._weight_decay.matrices:
            matrix[:-1] = config.l2
        self._sparsity_mask = None
        if config.preserve_sparsity:
            edge_mask = weights.create_zeros_like()
            for layer_mask, matrix in zip(edge_mask.matrices, weights.matrices, strict=True):
                layer_mask[:-1], layer_mask[-1] = matrix[:-1] != 0, 1
            self._sparsity_mask = None if edge_mask.flat.all() else edge_mask.flat
        self._microbatch_size = max(
            compute_microbatch_size(weights.widths),
            config.batch_size if config.disable_microbatches else 0,
        )
        self._dropout_masks = None
        if config.dropout:
            mask_length = MASK_OFFSET_COUNT + min(config.batch_size, self._microbatch_size) * sum(
                weights.widths[1:-1]
            )
            is_retained = rng.random(mask_length, np.float32) >= config.dropout
            self._dropout_masks = np.divide(
                is_retained, 1 - config.dropout, dtype=weights.flat.dtype
            )
        self._forward_passes: dict[int, ForwardPass] = {}
        self._backward_passes: dict[tuple[int, int], Backpropagation] = {}

    def train_epoch(
        self, data: TrainingArrays, learning_rate: float, row_indices: Array | None = None
    ) -> Iterator[float]:
        """Train one epoch on `row_indices` (default: all), yielding the progress per chunk."""
        order = self.rng.permutation(len(data.inputs) if row_indices is None else row_indices)
        batch_size = self.config.batch_size
        chunk_size = batch_size * min(MAX_CHUNK_BATCHES, max(1, MAX_CHUNK_ROWS // batch_size))
        for start in range(0, len(order), chunk_size):
            rows = order[start : start + chunk_size]
            inputs, targets = (array.take(rows, axis=0) for array in data)
            full_end = len(rows) - len(rows) % batch_size
            if full_end:
                self._train_batches(
                    inputs[:full_end], targets[:full_end], batch_size, learning_rate
                )
            if full_end < len(rows):
                self._train_batches(
                    inputs[full_end:], targets[full_end:], len(rows) - full_end, learning_rate
                )
            self._optimizer.flush_subnormals()
            yield (start + len(rows)) / len(order)

    @np.errstate(over="ignore")
    def _train_batches(
        self, inputs: Array, targets: Array, batch_size: int, learning_rate: float
    ) -> None:
        """Take one optimiser step per batch. `len(inputs)` must be a multiple of `batch_size`."""
        microbatches = []
        for start in range(0, batch_size, self._microbatch_size):
            end = min(start + self._microbatch_size, batch_size)
            backward_pass = self._get_backward_pass(end - start, batch_size)
            microbatches.append(
                (backward_pass.accumulate_gradient, start, end, backward_pass.mask_size)
            )
        parameters, decay, gradient = (
            self.weights.flat,
            self._weight_decay.flat,
            self._gradient.flat,
        )
        apply_gradient, masks, sparsity_mask = (
            self._optimizer.apply_gradient,
            self._dropout_masks,
            self._sparsity_mask,
        )
        step_callback, multiply = self.config.step_callback, np.multiply
        offset_count = len(inputs) // batch_size * len(microbatches)
        offsets = self.rng.integers(0, MASK_OFFSET_COUNT, offset_count, np.int32).tolist()[::-1]
        for batch_start in range(0, len(inputs), batch_size):
            multiply(parameters, decay, gradient)
            for add_gradient, start, end, mask_size in microbatches:
                rows, offset = slice(batch_start + start, batch_start + end), offsets.pop()
                mask = None if masks is None else masks[offset : offset + mask_size]
                add_gradient(inputs[rows], targets[rows], mask)
            if sparsity_mask is not None:
                multiply(gradient, sparsity_mask, gradient)
            apply_gradient(gradient, learning_rate)
            if step_callback:
                step_callback()

    def _get_backward_pass(self, row_count: int, batch_size: int) -> Backpropagation:
        if (row_count, batch_size) not in self._backward_passes:
            self._backward_passes[row_count, batch_size] = Backpropagation(
                self.weights,
                self.config.activation,
                row_count,
                self.config.loss,
                self._gradient,
                batch_size,
            )
        return self._backward_passes[row_count, batch_size]

    @np.errstate(over="ignore")
    def compute_outputs(self, inputs: Array) -> Array:
        """Return the outputs for the current weights, without dropout."""
        outputs = np.empty((len(inputs), self.weights.widths[-1]), inputs.dtype)
        step = self._microbatch_size
        for start in range(0, len(inputs), step):
            microbatch = inputs[start : start + step]
            if len(microbatch) not in self._forward_passes:
                self._forward_passes[len(microbatch)] = ForwardPass(
                    self.weights, self.config.activation, len(microbatch)
                )
            outputs[start : start + step] = self._forward_passes[len(microbatch)].compute_outputs(
                microbatch
            )
        return outputs
