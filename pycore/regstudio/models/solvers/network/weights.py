"""Network parameters as one flat vector, with random initialisation, activations and pruning."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_number
from regstudio.base.notes import Fix, Note
from regstudio.prediction.predictors.activations import (
    Activation,
    ActivationSpec,
    expand_activations,
)
from regstudio.prediction.predictors.network import DenseLayers, count_parameters


class NetworkWeights:
    """All parameters in one vector, `flat`, so that an optimiser updates them in a few calls.

    `matrices` are views of `flat`, shaped as in DenseLayers and column-major for BLAS.
    """

    def __init__(self, widths: Sequence[int], dtype: type = np.float32) -> None:
        self.widths = list(widths)
        self.flat: Array = np.zeros(count_parameters(widths), dtype)
        self.matrices: list[Array] = []
        start = 0
        for fan_in, fan_out in pairwise(widths):
            end = start + (fan_in + 1) * fan_out
            self.matrices.append(self.flat[start:end].reshape(fan_out, fan_in + 1).T)
            start = end

    @classmethod
    def from_layers(cls, layers: DenseLayers) -> NetworkWeights:
        weights = cls(layers.widths)
        for matrix, source in zip(weights.matrices, layers.matrices, strict=True):
            matrix[:] = source
        return weights

    def create_zeros_like(self) -> NetworkWeights:
        return NetworkWeights(self.widths, self.flat.dtype.type)

    def initialize_uniform(self, activation: ActivationSpec, rng: np.random.Generator) -> None:
        """Draw uniform weights that preserve the variance across layers. Biases remain 0."""
        for matrix, unit_activations in zip(
            self.matrices, expand_activations(activation, self.widths), strict=True
        ):
            is_rectifier = np.isin(unit_activations, ("relu", "leaky_relu"))
            bound = np.sqrt(np.where(is_rectifier, 6, 3) / max(len(matrix) - 1, 1))
            matrix[:-1] = rng.uniform(-bound, bound, matrix[:-1].shape)

    def to_layers(self, activation: ActivationSpec) -> DenseLayers:
        return DenseLayers(tuple(matrix.copy(order="C") for matrix in self.matrices), activation)


OutputActivation = Literal["linear", "rslog", "sigmoid"]

# An rslog output y needs a pre-activation of e^y: slow to learn above 8, float32 overflow above 88.
_RSLOG_WARNING_THRESHOLD, _RSLOG_MAX_OUTPUT = 8, 88
_OUTPUT_RANGES: dict[Activation, tuple[float, float]] = {
    "sigmoid": (0, 1),
    "rslog": (-_RSLOG_MAX_OUTPUT, _RSLOG_MAX_OUTPUT),
    **dict.fromkeys(("msig", "bell"), (0, 1)),
    **dict.fromkeys(("tanh", "esig", "emsig"), (-1, 1)),
}


def draw_activations(
    widths: Sequence[int],
    hidden: Sequence[Activation],
    output: OutputActivation,
    rng: np.random.Generator,
) -> ActivationSpec:
    """Draw each hidden unit's activation from `hidden`.

    The order of units in a layer is arbitrary, so equal activations are made contiguous.
    """
    if len(hidden) == 1 and output == "linear":
        return hidden[0]
    draws = (np.sort(rng.integers(0, len(hidden), width, np.int32)) for width in widths[1:-1])
    return (*(tuple(hidden[i] for i in layer.tolist()) for layer in draws), (output,) * widths[-1])


def prune_weights(
    weights: NetworkWeights,
    densities: Sequence[float],
    rng: np.random.Generator,
    block_size: int = 1,
) -> None:
    """Retain about `densities` of each hidden layer's input edges, in aligned blocks.

    Each unit retains a few edges at any density. Retained weights are scaled up to compensate.
    """
    for matrix, density in zip(weights.matrices[:-1], densities, strict=True):
        if density == 1:
            continue
        fan_in, unit_count = matrix[:-1].shape
        edge_counts = np.maximum(
            rng.binomial(fan_in, density, unit_count), np.clip(fan_in // 3, 1, 5)
        )
        rank = rng.random((-(-fan_in // block_size), unit_count)).argsort(axis=0)
        is_retained = (rank < -(-edge_counts // block_size)).repeat(block_size, axis=0)[:fan_in]
        matrix[:-1] = np.where(
            is_retained, matrix[:-1] * np.sqrt(fan_in / is_retained.sum(axis=0)), 0
        )


def check_target_range(output: Activation, y: Array, target_label: str, *fixes: Fix) -> list[Note]:
    """Raise StudioError if `y` is outside the range of `output`. Warn if it is slow to learn."""
    min_output, max_output = _OUTPUT_RANGES.get(output, (-np.inf, np.inf))
    low, high = float(y.min()), float(y.max())
    summary = f"{target_label} runs from {format_number(low)} to {format_number(high)}"
    advice = "Rescale it, or train a new network with a linear output."
    if low < min_output or high > max_output:
        message = (
            f"{summary}, but the {output} output reaches only from {min_output} to "
            f"{max_output}. {advice}"
        )
        raise StudioError(message, *fixes, option="output")
    if output == "rslog" and max(-low, high) > _RSLOG_WARNING_THRESHOLD:
        text = (
            f"{summary}, and the rslog output is very slow to learn values past "
            f"±{_RSLOG_WARNING_THRESHOLD}."
        )
        return [Note(text, "warning", advice, fixes)]
    return []
