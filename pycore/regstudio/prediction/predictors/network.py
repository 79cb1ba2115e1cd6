"""Dense neural networks: float32 weights, evaluated in float64 for cross-platform agreement."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant
from regstudio.base.linalg import multiply_matrices
from regstudio.base.memory import iter_chunks
from regstudio.prediction.predictors.activations import (
    ACTIVATIONS,
    ActivationSpec,
    UnitActivations,
    expand_activations,
    group_activations,
)
from regstudio.prediction.predictors.activations import Activation as Activation
from regstudio.prediction.predictors.base import Estimate, Predictor

MAX_PARAMETERS = 1_000_000
MAX_HIDDEN_LAYERS = 32
MAX_ENSEMBLE_SIZE = 7
MAX_DROPOUT_PASSES = 300


def count_parameters(widths: Sequence[int]) -> int:
    """Return the number of weights and biases. `widths` is ordered from input to output layer."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(widths))


class DenseLayers(FittedStruct, frozen=True):
    """A multilayer perceptron. Each matrix has one row per input, then a row of biases."""

    matrices: tuple[Array, ...]
    activation: ActivationSpec

    def __post_init__(self) -> None:
        check_invariant(
            0 < len(self.matrices) <= MAX_HIDDEN_LAYERS + 1,
            f"at most {MAX_HIDDEN_LAYERS} hidden layers",
        )
        for matrix in self.matrices:
            check_float_array(matrix, None, None)
            check_invariant(matrix.size, "layers with units")
        for previous, current in pairwise(self.matrices):
            check_float_array(current, previous.shape[1] + 1, None)
        check_invariant(
            count_parameters(self.widths) <= MAX_PARAMETERS,
            f"at most {MAX_PARAMETERS:,} parameters",
        )
        check_invariant(
            [*map(len, self.unit_activations)] == self.widths[1:], "an activation for each unit"
        )

    @classmethod
    def from_outputs(cls, networks: Sequence[DenseLayers]) -> DenseLayers:
        """Merge `networks`, which differ only in the last layer, into a multi-output network."""
        if len(networks) == 1:
            return networks[0]
        first, output_matrix = (
            networks[0],
            np.hstack([network.matrices[-1] for network in networks]),
        )
        output_activations = tuple(
            name for network in networks for name in network.unit_activations[-1]
        )
        is_uniform = isinstance(first.activation, str)
        activation = (
            first.activation if is_uniform else (*first.unit_activations[:-1], output_activations)
        )
        return cls((*first.matrices[:-1], output_matrix), activation)

    def select_output(self, index: int) -> DenseLayers:
        """Return the network for output `index`, sharing the hidden layers' arrays."""
        output_matrix = self.matrices[-1][:, [index]]
        unit_activations = (*self.unit_activations[:-1], (self.unit_activations[-1][index],))
        activation = self.activation if isinstance(self.activation, str) else unit_activations
        return DenseLayers((*self.matrices[:-1], output_matrix), activation)

    @property
    def unit_activations(self) -> UnitActivations:
        return expand_activations(self.activation, self.widths)

    @property
    def widths(self) -> list[int]:
        return [len(self.matrices[0]) - 1, *(matrix.shape[1] for matrix in self.matrices)]

    def apply_layer(self, index: int, values: Array, mask: Array | None = None) -> Array:
        """Return the outputs of layer `index`. `mask` multiplies its inputs."""
        matrix = self.matrices[index].astype(np.float64)
        if mask is not None:
            matrix[:-1] *= mask[:, None]
        values = multiply_matrices(values, matrix[:-1])
        values += matrix[-1]
        for name, units in group_activations(self.unit_activations[index]):
            ACTIVATIONS[name](values[:, units])
        return values

    def compute_outputs(self, values: Array) -> Array:
        for index in range(len(self.matrices)):
            values = self.apply_layer(index, values)
        return values

    def iter_dropout_outputs(
        self, values: Array, masks: Array, keep_rate: float = 1
    ) -> Iterator[Array]:
        """Yield the outputs for each row of `masks`, scaling hidden units by mask / `keep_rate`."""
        first_hidden = self.apply_layer(0, values)
        layer_masks = np.split(masks, np.cumsum(self.widths[1:-2], dtype=int), axis=1)
        for pass_index in range(len(masks)):
            values = first_hidden
            for index in range(1, len(self.matrices)):
                values = self.apply_layer(
                    index, values, layer_masks[index - 1][pass_index] / keep_rate
                )
            yield values


class NetworkPredictor(
    Predictor,
    frozen=True,
    tag="network",
    rename={
        "center": "centre",
        "scale": "unit",
        "target_center": "target_centre",
        "target_scale": "target_unit",
        "noise_std": "noise",
        "dropout_masks": "kept",
    },
):
    """An ensemble of networks that predicts the mean of its members.

    The spread combines `noise_std` with the standard deviation over members or dropout passes.
    """

    members: tuple[DenseLayers, ...]
    center: Array
    scale: Array
    target_center: float
    target_scale: float
    noise_std: float
    dropout: float = 0.0
    # (passes, hidden units): 1 where Monte Carlo dropout keeps a unit. The same for every row.
    dropout_masks: Array | None = None

    def __post_init__(self) -> None:
        check_invariant(
            0 < len(self.members) <= MAX_ENSEMBLE_SIZE, f"1 to {MAX_ENSEMBLE_SIZE} members"
        )
        widths = self.members[0].widths
        check_invariant(
            all(member.widths == widths for member in self.members), "members of one shape"
        )
        check_invariant(widths[-1] == 1, "one output")
        check_float_array(self.center, widths[0])
        check_float_array(self.scale, widths[0])
        check_invariant(
            (self.scale > 0).all() and self.target_scale >= 0, "scale > 0 and target_scale >= 0"
        )
        check_invariant(
            self.noise_std >= 0 and 0 <= self.dropout < 1, "noise_std >= 0 and 0 <= dropout < 1"
        )
        if self.dropout_masks is not None:
            is_valid_mask = (
                self.dropout_masks.shape[1:] == (sum(widths[1:-1]),)
                and self.dropout_masks.dtype == np.uint8
            )
            check_invariant(
                is_valid_mask and 0 < len(self.dropout_masks) <= MAX_DROPOUT_PASSES,
                f"uint8 dropout_masks of shape (1 to {MAX_DROPOUT_PASSES} passes, hidden units)",
            )

    def check_width(self, width: int) -> None:
        check_float_array(self.center, width)

    def predict(self, x: Array) -> Array:
        means = [self._predict_members(z).mean(axis=0) for z in self._iter_scaled_chunks(x)]
        return self.target_center + self.target_scale * np.concatenate(means)

    def compute_estimate(self, x: Array) -> Estimate:
        estimates = []
        for z in self._iter_scaled_chunks(x):
            predictions = self._predict_members(z)
            point = self.target_center + self.target_scale * predictions.mean(axis=0)
            if self.dropout_masks is not None:
                passes = self.members[0].iter_dropout_outputs(
                    z, self.dropout_masks, 1 - self.dropout
                )
                first_outputs = [outputs[:, 0] for outputs in passes]
                predictions = np.array(first_outputs)
            model_std = self.target_scale * predictions.std(axis=0)
            estimates.append(
                Estimate.from_symmetric_spread(point, np.hypot(self.noise_std, model_std))
            )
        return Estimate.from_chunks(estimates)

    def _predict_members(self, z: Array) -> Array:
        """Return the standardized predictions, of shape (members, rows)."""
        return np.array([member.compute_outputs(z)[:, 0] for member in self.members])

    def _iter_scaled_chunks(self, x: Array) -> Iterator[Array]:
        pass_count = len(self.members if self.dropout_masks is None else self.dropout_masks)
        for rows in iter_chunks(len(x), 24 * (max(self.members[0].widths) + pass_count)):
            yield (x[rows] - self.center) / self.scale


def merge_member_outputs(predictors: Sequence[NetworkPredictor]) -> list[DenseLayers]:
    """Return the multi-output ensemble members, from one predictor per output."""
    return [
        DenseLayers.from_outputs(networks)
        for networks in zip(*(predictor.members for predictor in predictors), strict=True)
    ]
