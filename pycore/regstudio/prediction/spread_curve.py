"""The size of the errors as a function of the prediction, so that bounds hold at both ends."""

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant

_KNOT_COUNT, _MAX_DEGREE = 13, 3
_MIN_ROWS_PER_PARAMETER = 10
_PARAMETER_PENALTY = 5.0  # in deviance; a term must be significant at about 2.5%


class SpreadCurve(FittedStruct, frozen=True):
    """A factor on the spread that is linear between `predictions`, and constant beyond them."""

    predictions: Array  # ascending
    factors: Array

    def __post_init__(self) -> None:
        check_float_array(self.predictions, None)
        check_float_array(self.factors, len(self.predictions))
        check_invariant(len(self.factors) and (self.factors > 0).all(), "factors above 0")

    def compute_factors(self, point: Array) -> Array:
        return np.interp(point, self.predictions, self.factors)


def fit_spread_curve(point: Array, scores: Array, effective_count: float) -> SpreadCurve:
    """Return a curve under which `scores` have an RMS of about 1 at every `point`.

    Its logarithm is a polynomial in the rank of the prediction, of the lowest adequate degree.
    """
    rms = float(np.sqrt(np.mean(scores**2))) or 1.0
    fractions = np.linspace(0, 1, _KNOT_COUNT)
    knots, first_indices = np.unique(np.quantile(point, fractions), return_index=True)
    knot_ranks = 2 * fractions[first_indices] - 1
    ranks, squares = np.interp(point, knots, knot_ranks), (scores / rms) ** 2
    max_degree = min(
        _MAX_DEGREE, len(knots) - 1, int(effective_count / _MIN_ROWS_PER_PARAMETER) - 1
    )
    best_loss, best_coefficients = 0.0, np.zeros(1)
    for degree in range(1, max_degree + 1) if scores.any() else ():
        basis = np.polynomial.legendre.legvander(ranks, degree)
        coefficients = _fit_log_variance(basis, squares)
        log_variances = basis @ coefficients
        # Heavy tails inflate the deviance; their kurtosis corrects for that.
        dispersion = max(np.var(squares * np.exp(-log_variances)) / 2, 1)
        loss = effective_count * log_variances.mean() / dispersion + _PARAMETER_PENALTY * degree
        if loss < best_loss:
            best_loss, best_coefficients = loss, coefficients
    if len(best_coefficients) == 1:
        return SpreadCurve(np.zeros(1), np.array([rms]))
    log_variances = np.polynomial.legendre.legval(knot_ranks, best_coefficients)
    return SpreadCurve(knots, rms * np.exp(log_variances / 2))


def _fit_log_variance(basis: Array, squares: Array) -> Array:
    """Fit a gamma GLM with a log link to `squares`, by damped Fisher scoring."""
    projection, coefficients = np.linalg.pinv(basis), np.zeros(basis.shape[1])
    # The offset keeps the variance finite where every score is 0.
    squares = squares + 1e-4
    for _ in range(25):
        step = projection @ (squares * np.exp(-basis @ coefficients) - 1)
        coefficients += step / max(1, abs(step).sum())
    coefficients[0] += np.log(np.mean(squares * np.exp(-basis @ coefficients)))
    return coefficients
