"""Gradient descent optimisers that update a flat parameter vector in place."""

import math

import numpy as np

from regstudio.base.arrays import Array


class Sgd:
    """Stochastic gradient descent without momentum."""

    def __init__(self, parameters: Array) -> None:
        from scipy.linalg.blas import get_blas_funcs

        # axpy(x, y, n, a): y += a x.  scal(a, x): x *= a.
        self.axpy, self.scal = get_blas_funcs(("axpy", "scal"), (parameters,))
        self.parameters, self.parameter_count = parameters, len(parameters)

    def apply_gradient(self, gradient: Array, learning_rate: float) -> None:
        """Take one descent step. May overwrite `gradient`."""
        self.axpy(gradient, self.parameters, self.parameter_count, -learning_rate)

    def flush_subnormals(self) -> None:
        """Set near-zero values to 0, because arithmetic on subnormal numbers is very slow."""
        _flush_to_zero(self.parameters, 1e-10)


class Adam(Sgd):
    """The Adam optimiser (Kingma and Ba, 2015).

    The moments are stored as unnormalised decayed sums; their factors scale the learning rate.
    """

    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8

    def __init__(self, parameters: Array) -> None:
        super().__init__(parameters)
        self.first_moments, self.second_moments = (
            np.zeros_like(parameters),
            np.zeros_like(parameters),
        )
        self.epsilon = np.array(self.EPSILON / math.sqrt(1 - self.BETA_2), parameters.dtype)
        self.step_count = 0

    def apply_gradient(self, gradient: Array, learning_rate: float) -> None:
        self.step_count += 1
        axpy, scal, size, first_moments, second_moments = (
            self.axpy,
            self.scal,
            self.parameter_count,
            self.first_moments,
            self.second_moments,
        )
        axpy(gradient, scal(self.BETA_1, first_moments), size, 1.0)
        axpy(np.square(gradient, gradient), scal(self.BETA_2, second_moments), size, 1.0)
        np.add(np.sqrt(second_moments, gradient), self.epsilon, gradient)
        learning_rate *= (1 - self.BETA_1) / (1 - self.BETA_1**self.step_count)
        learning_rate *= math.sqrt((1 - self.BETA_2**self.step_count) / (1 - self.BETA_2))
        axpy(np.divide(first_moments, gradient, gradient), self.parameters, size, -learning_rate)

    def flush_subnormals(self) -> None:
        super().flush_subnormals()
        _flush_to_zero(self.first_moments, 1e-14)
        _flush_to_zero(self.second_moments, 1e-30)


def _flush_to_zero(values: Array, threshold: float) -> None:
    values[np.abs(values) < threshold] = 0


OPTIMIZERS = {"adam": Adam, "sgd": Sgd}
