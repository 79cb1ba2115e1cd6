"""Losses, and the forward and backward passes over one batch in preallocated buffers.

In the browser a NumPy call costs as much as a thousand additions, so calls are minimised: a column
of ones folds the biases into each matrix product, and BLAS arguments are positional.
"""

import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.models.solvers.network.weights import NetworkWeights
from regstudio.prediction.predictors.activations import (
    ACTIVATIONS,
    LEAKY_RELU_SLOPE,
    MSIG_PEAK,
    Activation,
    ActivationSpec,
    apply_sigmoid,
    expand_activations,
    group_activations,
)


class NetworkLoss(NamedTuple):
    """A training loss. Outputs and targets have one row per row of the batch."""

    compute_mean: Callable[[Array, Array], float]  # (outputs, targets) -> mean over the rows
    # (outputs, targets, out): writes d(row loss) / d(outputs), divided by `derivative_scale`.
    compute_derivative: Callable[[Array, Array, Array], object]
    derivative_scale: float = 1.0  # applied through gemm's alpha at no extra cost


def _compute_mse(outputs: Array, targets: Array) -> float:
    return float(np.square(outputs - targets, dtype=np.float64).sum() / len(targets))


SQUARED_ERROR = NetworkLoss(_compute_mse, np.subtract, 2.0)


def _compute_weighted_mse(outputs: Array, targets: Array) -> float:
    errors: Array = outputs - targets[:, :-1]
    squares: Array = np.square(errors, dtype=np.float64)
    return float(np.average(squares.sum(axis=1), weights=targets[:, -1]))


def _compute_weighted_residuals(outputs: Array, targets: Array, out: Array) -> None:
    np.multiply(np.subtract(outputs, targets[:, :-1], out), targets[:, -1:], out)


# The last column of the targets is the sample weight, which should average 1 on the training rows.
WEIGHTED_SQUARED_ERROR = NetworkLoss(_compute_weighted_mse, _compute_weighted_residuals, 2.0)


# (z, out): applies the activation to z in place, and writes its derivative to out.
ActivationWithDerivative = Callable[[Array, Array], object]

# 0-d arrays avoid a scalar conversion in every NumPy call.
_ZERO, _ONE, _TWO, _MINUS_TWO = (np.array(value, np.float32) for value in (0, 1, 2, -2))


def _apply_tanh(z: Array) -> Array:
    """Apply tanh in place via exp, twice as fast in the browser. Overflow correctly gives -1."""
    np.exp(np.multiply(z, _MINUS_TWO, z), z)
    return np.subtract(np.divide(_TWO, np.add(z, _ONE, z), z), _ONE, z)


# For scoring between epochs.
FORWARD_ACTIVATIONS: dict[Activation, Callable[[Array], object]] = {
    **ACTIVATIONS,
    "tanh": _apply_tanh,
}


def _attach_derivative(
    name: Activation, differentiate: ActivationWithDerivative
) -> ActivationWithDerivative:
    """Combine activation `name` with a derivative that is computed from its output."""
    activate = ACTIVATIONS[name]

    def compute_activation_and_derivative(z: Array, out: Array) -> None:
        activate(z)
        differentiate(z, out)

    return compute_activation_and_derivative


def _differentiate_swish(z: Array, out: Array) -> None:
    sigmoid = apply_sigmoid(z.copy())
    z *= sigmoid
    np.add(z, sigmoid * (1 - z), out)


def _differentiate_rslog(z: Array, out: Array) -> None:
    np.reciprocal(np.add(np.abs(z, out), _ONE, out), out)
    ACTIVATIONS["rslog"](z)


def _differentiate_msig(z: Array, out: Array) -> None:
    np.sign(z, out)
    ACTIVATIONS["msig"](z)
    out *= 2 * z * (MSIG_PEAK * z - 1)


def _differentiate_emsig(z: Array, out: Array) -> None:
    _differentiate_msig(z, out)
    out *= 2
    np.subtract(2 * z, 1, z)


def _differentiate_bell(z: Array, out: Array) -> None:
    np.multiply(z, -2, out)
    ACTIVATIONS["bell"](z)
    out *= z


TRAINING_ACTIVATIONS: dict[Activation, ActivationWithDerivative] = {
    "relu": lambda z, out: np.multiply(z, np.greater(z, _ZERO, out), z),
    "leaky_relu": _attach_derivative(
        "leaky_relu", lambda a, out: np.maximum(np.sign(a, out), LEAKY_RELU_SLOPE, out=out)
    ),
    "tanh": lambda z, out: np.subtract(_ONE, np.square(_apply_tanh(z), out), out),
    "sigmoid": lambda z, out: np.subtract(z, np.square(apply_sigmoid(z), out), out),
    "swish": _differentiate_swish,
    "rslog": _differentiate_rslog,
    "esig": _attach_derivative("esig", lambda a, out: np.subtract(0.5, 0.5 * a * a, out)),
    "msig": _differentiate_msig,
    "emsig": _differentiate_emsig,
    "bell": _differentiate_bell,
}


# gemm(alpha, a, b, beta, c, transpose a, transpose b, overwrite c): c = alpha a b + beta c
Gemm = Callable[..., Any]

# The browser's BLAS uses SIMD in gemv but not in gemm. With long columns, gemv is twice as fast.
PREFER_GEMV = sys.platform == "emscripten"
MIN_GEMV_ROWS, MIN_GEMV_COLUMNS = 1_500, 8


def select_gemm_functions(prototype: Array, row_count: int) -> tuple[Gemm, Gemm]:
    """Return BLAS gemm, and the fastest equivalent for a result with `row_count` rows."""
    from scipy.linalg.blas import get_blas_funcs

    gemm, gemv = get_blas_funcs(("gemm", "gemv"), (prototype,))

    def multiply_by_columns(
        alpha: float, a: Array, b: Array, beta: float, c: Array, trans_a: int, trans_b: int, _: int
    ) -> None:
        if a.size < MIN_GEMV_COLUMNS * row_count:
            gemm(alpha, a, b, beta, c, trans_a, trans_b, 1)
            return
        left = np.asfortranarray(a.T) if trans_a else a
        for b_column, column in zip(b if trans_b else b.T, c.T, strict=True):
            gemv(alpha, left, b_column, beta, column, 0, 1, 0, 1, 0, 1)

    return gemm, multiply_by_columns if PREFER_GEMV and row_count >= MIN_GEMV_ROWS else gemm


def append_bias_column(x: Array, dtype: type = np.float32) -> Array:
    """Return `x` with a trailing column of ones, the input format of the passes."""
    inputs: Array = np.ones((len(x), x.shape[1] + 1), dtype)
    inputs[:, :-1] = x
    return inputs


class _LayerBuffer(NamedTuple):
    """Three views of a layer's values."""

    augmented: Array  # (rows, units + 1), column-major; the last column is the bias input
    activations: Array
    flat: Array  # `activations` as a vector

    @classmethod
    def allocate_ones(cls, row_count: int, unit_count: int, prototype: Array) -> _LayerBuffer:
        augmented = np.ones((row_count, unit_count + 1), prototype.dtype, order="F")
        return cls(
            augmented, augmented[:, :-1], augmented.ravel(order="F")[: row_count * unit_count]
        )


def _compute_activation_slices(
    layer: Sequence[Activation], row_count: int
) -> list[tuple[Activation, slice]]:
    """Return each run of units with the same activation, as a slice of `_LayerBuffer.flat`."""
    return [
        (name, slice(units.start * row_count, units.stop * row_count))
        for name, units in group_activations(layer)
    ]


class ForwardPass:
    """The forward pass for a fixed `row_count` of inputs from `append_bias_column`."""

    def __init__(self, weights: NetworkWeights, activation: ActivationSpec, row_count: int) -> None:
        self.gemm, self.tall_gemm = select_gemm_functions(weights.flat, row_count)
        self.matrices = weights.matrices
        self.layer_buffers = [
            _LayerBuffer.allocate_ones(row_count, width, weights.flat)
            for width in weights.widths[1:]
        ]
        self.activation_slices = [
            _compute_activation_slices(layer, row_count)
            for layer in expand_activations(activation, weights.widths)
        ]
        self.outputs = self.layer_buffers[-1].activations

    def compute_outputs(self, inputs: Array) -> Array:
        """Return the network's outputs, in a buffer that the next call overwrites."""
        source, transpose = inputs.T, 1
        for matrix, layer, spans in zip(
            self.matrices, self.layer_buffers, self.activation_slices, strict=True
        ):
            self.tall_gemm(1.0, source, matrix, 0.0, layer.activations, transpose, 0, 1)
            for name, span in spans:
                FORWARD_ACTIVATIONS[name](layer.flat[span])
            source, transpose = layer.augmented, 0
        return self.outputs


class Backpropagation(ForwardPass):
    """A forward and backward pass that adds the gradient of a batch's mean loss to `gradient`.

    If the rows are a microbatch, `batch_size` is the size of the full batch.
    """

    def __init__(
        self,
        weights: NetworkWeights,
        activation: ActivationSpec,
        row_count: int,
        loss: NetworkLoss,
        gradient: NetworkWeights,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(weights, activation, row_count)
        self.compute_loss_derivative, self.first_layer_gradient = (
            loss.compute_derivative,
            gradient.matrices[0],
        )
        self.gradient_scale = loss.derivative_scale / (batch_size or row_count)
        ends = np.cumsum([0, *(len(layer.flat) for layer in self.layer_buffers)]).tolist()
        layer_slices = [slice(*pair) for pair in pairwise(ends)]
        # Each unit's activation derivative. It remains 1 for linear units.
        derivatives = np.ones(ends[-1], weights.flat.dtype)
        self.output_derivatives, self.mask_size = derivatives[layer_slices[-1]], ends[-2]
        calls = [
            [
                (TRAINING_ACTIVATIONS[name], layer.flat[span], derivatives[layer_slice][span])
                for name, span in spans
            ]
            for layer, spans, layer_slice in zip(
                self.layer_buffers, self.activation_slices, layer_slices, strict=True
            )
        ]
        self.output_activation_calls = calls[-1]
        self.forward_steps, self.backward_steps = [], []
        for index, buffer in enumerate(self.layer_buffers[:-1]):
            delta = _LayerBuffer.allocate_ones(row_count, weights.widths[index + 1], weights.flat)
            layer_slice, next_index = layer_slices[index], index + 1
            self.forward_steps.append((self.matrices[index], *buffer, calls[index], layer_slice))
            matrices = self.matrices[next_index], gradient.matrices[next_index]
            self.backward_steps.append(
                (buffer.augmented, *matrices, *delta, derivatives[layer_slice], layer_slice)
            )
        self.backward_steps.reverse()

    def accumulate_gradient(self, inputs: Array, targets: Array, mask: Array | None) -> None:
        """Add the gradient for these rows.

        `mask` has `mask_size` dropout factors, ordered by layer, then unit, then row.
        """
        gemm, multiply, outputs, scale = self.gemm, np.multiply, self.outputs, self.gradient_scale
        source = inputs = inputs.T
        tall_gemm, transpose = self.tall_gemm, 1
        for matrix, augmented, values, flat, calls, layer_slice in self.forward_steps:
            tall_gemm(1.0, source, matrix, 0.0, values, transpose, 0, 1)
            for activate, preactivations, derivatives in calls:
                activate(preactivations, derivatives)
            if mask is not None:
                multiply(flat, mask[layer_slice], flat)
            source, transpose = augmented, 0
        tall_gemm(1.0, source, self.matrices[-1], 0.0, outputs, transpose, 0, 1)
        for activate, preactivations, derivatives in self.output_activation_calls:
            activate(preactivations, derivatives)
        self.compute_loss_derivative(outputs, targets, outputs)
        if self.output_activation_calls:
            multiply(
                self.layer_buffers[-1].flat, self.output_derivatives, self.layer_buffers[-1].flat
            )

        delta = outputs
        for (
            layer_inputs,
            matrix,
            gradient,
            augmented,
            values,
            flat,
            derivatives,
            layer_slice,
        ) in self.backward_steps:
            gemm(scale, layer_inputs, delta, 1.0, gradient, 1, 0, 1)
            tall_gemm(1.0, delta, matrix, 0.0, augmented, 0, 1, 1)
            multiply(flat, derivatives, flat)
            if mask is not None:
                multiply(flat, mask[layer_slice], flat)
            delta = values
        gemm(scale, inputs, delta, 1.0, self.first_layer_gradient, 0, 0, 1)
