"""Numerical routines. They use SciPy where it is faster: in the browser, NumPy has no BLAS.

Those that prediction calls also have a NumPy implementation, for the predict edition and exported
files. `HAS_SCIPY` selects it, because in the worker an ImportError triggers the download of SciPy.
"""

import math
import sys
from typing import Any

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.edition import HAS_SCIPY

# Below this multiplication count, importing SciPy's BLAS costs more time than it saves.
_MIN_BLAS_OPERATIONS = 5_000_000
# Up to these sizes NumPy is about as fast, so a small model does not need to load SciPy.
_MAX_NUMPY_ELEMENTS, _MAX_NUMPY_ORDER = 10_000, 32


def multiply_matrices(a: Array, b: Array) -> Array:
    """Return `a @ b` for float64 matrices, copying neither."""
    if sys.platform != "emscripten" or not HAS_SCIPY or a.size * b.shape[1] < _MIN_BLAS_OPERATIONS:
        return a @ b
    from scipy.linalg.blas import dgemm

    # BLAS requires column-major order, which a transposed row-major matrix has. (ab)ᵀ = bᵀaᵀ.
    transpose_b, transpose_a = b.flags.f_contiguous, a.flags.f_contiguous
    left, right = b if transpose_b else b.T, a if transpose_a else a.T
    return dgemm(1.0, left, right, trans_a=transpose_b, trans_b=transpose_a).T


def compute_gram(x: Array) -> Array:
    """Return the Gram matrix xᵀx. Symmetry halves the cost of a general product."""
    if x.size <= _MAX_NUMPY_ELEMENTS:
        return x.T @ x
    from scipy.linalg.blas import dsyrk

    upper = dsyrk(1.0, x, trans=1) if x.flags.f_contiguous else dsyrk(1.0, x.T)
    gram = upper + upper.T
    gram.flat[:: len(gram) + 1] /= 2
    return gram


def compute_column_products(x: Array, y: Array) -> Array:
    """Return xᵀy for a matrix `x` and a vector `y`."""
    if x.size <= _MAX_NUMPY_ELEMENTS:
        return y @ x
    from scipy.linalg.blas import dgemv

    return dgemv(1.0, x, y, trans=1)


def compute_upper_cholesky(matrix: Array) -> Array:
    """Return the upper Cholesky factor. Raise LinAlgError unless `matrix` is positive definite."""
    if len(matrix) <= _MAX_NUMPY_ORDER:
        return _compute_numpy_cholesky(matrix, upper=True)
    from scipy import linalg

    return linalg.cholesky(matrix, check_finite=False)


def _compute_numpy_cholesky(matrix: Array, upper: bool) -> Array:
    """Raise LinAlgError in WebAssembly too, where NumPy has no error flags and returns NaN."""
    factor = np.linalg.cholesky(matrix, upper=upper)
    if np.isnan(factor).any():
        raise np.linalg.LinAlgError("matrix is not positive definite")
    return factor


def invert_upper_triangular(upper: Array) -> Array:
    if len(upper) <= _MAX_NUMPY_ORDER:
        return np.linalg.inv(upper)
    from scipy.linalg.lapack import dtrtri

    return dtrtri(upper)[0]


def compute_lower_cholesky(matrix: Array) -> Array | None:
    """Return the lower factor, or None unless `matrix` is positive definite. May overwrite it."""
    if HAS_SCIPY:
        from scipy.linalg.lapack import dpotrf

        factor, status = dpotrf(matrix, lower=True, overwrite_a=True)
        return None if status else factor
    try:
        return _compute_numpy_cholesky(matrix, upper=False)
    except np.linalg.LinAlgError:
        return None


def solve_lower_triangular(lower: Array, right: Array) -> Array:
    """Return x such that `lower` @ x = `right`. May overwrite `right`."""
    if HAS_SCIPY:
        from scipy.linalg.blas import dtrsm

        return dtrsm(1.0, lower, right, lower=True, overwrite_b=True)
    for row in range(len(lower)):
        right[row] = (right[row] - lower[row, :row] @ right[:row]) / lower[row, row]
    return right


def compute_manhattan_distances(a: Array, b: Array) -> Array:
    """Return the distances between rows, with shape (len(a), len(b))."""
    if HAS_SCIPY:
        from scipy.spatial.distance import cdist

        return cdist(a, b, "cityblock")
    distances = np.zeros((len(a), len(b)))
    for column in range(a.shape[1]):
        distances += abs(a[:, column, None] - b[:, column])
    return distances


def compute_t_quantile(degrees_of_freedom: int, probability: float) -> float:
    """Return the quantile of Student's t distribution at `probability`."""
    if HAS_SCIPY:
        from scipy.special import stdtrit

        return float(stdtrit(degrees_of_freedom, probability))
    # Newton's method on angle = atan(t / √degrees_of_freedom), with Gauss–Legendre quadrature.
    log_ratio = math.lgamma((degrees_of_freedom + 1) / 2) - math.lgamma(degrees_of_freedom / 2)
    peak_density = math.exp(log_ratio) / math.pi**0.5
    nodes, weights = np.polynomial.legendre.leggauss(48)

    def compute_density(angles: Array | float) -> Any:
        return peak_density * np.cos(angles) ** (degrees_of_freedom - 1)

    angle = 0.0
    for _ in range(30):
        area = angle / 2 * weights @ compute_density(angle / 2 * (nodes + 1))
        angle += (probability - 0.5 - area) / compute_density(angle)
    return math.sqrt(degrees_of_freedom) * math.tan(angle)
