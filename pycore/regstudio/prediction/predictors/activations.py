"""Activation functions of neural network units."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array

Activation = Literal[
    "relu",
    "leaky_relu",
    "tanh",
    "sigmoid",
    "swish",
    "rslog",
    "esig",
    "msig",
    "emsig",
    "bell",
    "linear",
]
# For each layer after the inputs, the activation of each unit.
UnitActivations = tuple[tuple[Activation, ...], ...]
# A single name applies to every hidden unit; the outputs are then linear.
ActivationSpec = Activation | UnitActivations

LEAKY_RELU_SLOPE = 0.01
MSIG_PEAK = 1 / (1 + math.exp(-5))


def apply_sigmoid(z: Array) -> Array:
    """Apply the logistic sigmoid to `z` in place, using tanh to avoid overflow."""
    _apply_esig(z)
    z += 1
    z *= 0.5
    return z


def _apply_esig(z: Array) -> None:
    z *= 0.5
    np.tanh(z, z)


def _apply_msig(z: Array) -> Array:
    return np.divide(apply_sigmoid(5 - 2 * np.abs(z)), MSIG_PEAK, z)


# Each function modifies its argument in place.
ACTIVATIONS: dict[Activation, Callable[[Array], object]] = {
    # In the browser np.maximum branches on each value, and takes three times as long.
    "relu": lambda z: np.multiply(z, z > 0, z),
    "leaky_relu": lambda z: np.maximum(z, z * LEAKY_RELU_SLOPE, out=z),
    "tanh": lambda z: np.tanh(z, z),
    "sigmoid": apply_sigmoid,
    "swish": lambda z: np.multiply(z, apply_sigmoid(z.copy()), z),
    "rslog": lambda z: np.copysign(np.log1p(np.abs(z)), z, z),
    "esig": _apply_esig,
    "msig": _apply_msig,
    "emsig": lambda z: np.subtract(2 * _apply_msig(z), 1, z),
    # For |z| > 8 the result is effectively 0, and the tail would produce slow subnormal numbers.
    "bell": lambda z: np.exp(-np.square(np.clip(z, -8, 8)), z),
    "linear": lambda z: z,
}


def expand_activations(activations: ActivationSpec, widths: Sequence[int]) -> UnitActivations:
    """Return the activation of each unit in each layer after the input layer."""
    if not isinstance(activations, str):
        return activations
    linear: Activation = "linear"
    return (*((activations,) * width for width in widths[1:-1]), (linear,) * widths[-1])


def group_activations(layer: Sequence[Activation]) -> list[tuple[Activation, slice]]:
    """Return a slice for each run of units with the same activation, except linear runs."""
    groups: list[tuple[Activation, slice]] = []
    start = 0
    for name, units in groupby(layer):
        end = start + len(list(units))
        if name != "linear":
            groups.append((name, slice(start, end)))
        start = end
    return groups
