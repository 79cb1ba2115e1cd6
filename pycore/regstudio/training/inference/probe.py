"""A fast, flexible regression of the target, whose residuals reveal dependence between rows.

Its terms are selected greedily from powers, ranks, indicators and products of the features. It
needs only NumPy, so the page can show what was inferred before SciPy has loaded.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.data.association import compute_centered_ranks, to_numeric_array
from regstudio.data.columns import count_codes, to_codes
from regstudio.data.options import ColumnKind

MAX_PROBE_ROWS = 3_000
_MAX_COLUMNS, _MAX_PAIRED_COLUMNS, _MAX_INDICATORS, _MAX_TERMS = 30, 8, 30, 40
_ROWS_PER_TERM = 3
_RESIDUAL_LIMIT = 3.0  # in standard deviations; outliers would invalidate the F distribution
_EXACT_FIT_TOLERANCE = 1e-12  # of the target's sum of squares


class Dependence(NamedTuple):
    """The evidence that residuals are related."""

    correlation: float
    p_value: float


NO_DEPENDENCE = Dependence(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class ProbeFit:
    """The residuals of a least-squares fit, and the orthonormal basis that it projects on."""

    residuals: Array
    basis: Array  # (rows, terms); the first term is constant
    unexplained_fraction: float

    @cached_property
    def clipped_residuals(self) -> Array:
        """The residuals with outliers limited, and 0 for an exact fit."""
        if self.unexplained_fraction < _EXACT_FIT_TOLERANCE:
            return np.zeros(len(self.residuals))
        limit = _RESIDUAL_LIMIT * self.residuals.std()
        clipped = self.residuals.clip(-limit, limit)
        return clipped - self.basis @ (clipped @ self.basis)

    def measure_group_dependence(self, codes: Array) -> Dependence:
        """Return the intraclass correlation within `codes`, and the F test of group effects."""
        sizes = np.bincount(codes)
        columns = np.column_stack([self.clipped_residuals, self.basis])
        means = np.column_stack([np.bincount(codes, column) / sizes for column in columns.T])
        within = columns - means[codes]
        remainder, rank = _project_out(within[:, 0], within[:, 1:])
        added_dof = len(sizes) + rank - self.basis.shape[1]
        statistic, p_value = self._run_f_test(remainder, added_dof)
        group_size = (len(codes) - sizes @ sizes / len(codes)) / max(len(sizes) - 1, 1)
        return Dependence((statistic - 1) / (statistic - 1 + group_size), p_value)

    def measure_explained_variance(self, terms: Array) -> Dependence:
        """Return the fraction of the residual variance that `terms` explain, and their F test."""
        residuals = self.clipped_residuals
        remainder, rank = _project_out(residuals, terms - self.basis @ (self.basis.T @ terms))
        explained = 1 - remainder @ remainder / (residuals @ residuals or math.inf)
        return Dependence(explained * residuals.any(), self._run_f_test(remainder, rank)[1])

    def _run_f_test(self, remainder: Array, added_dof: int) -> tuple[float, float]:
        """Return F and its p-value, if `added_dof` more terms leave `remainder` unexplained."""
        total, residual_dof = (
            self.clipped_residuals @ self.clipped_residuals,
            len(remainder) - self.basis.shape[1] - added_dof,
        )
        if not total or added_dof < 1 or residual_dof < 2:
            return 1.0, 1.0
        unexplained = max(remainder @ remainder, _EXACT_FIT_TOLERANCE * total)
        statistic = max(total - unexplained, 0) / added_dof / (unexplained / residual_dof)
        if unexplained <= _EXACT_FIT_TOLERANCE * total:
            return statistic, 0.0
        # Paulson's (1942) normal approximation of the cube root of F.
        a, b, root = 2 / (9 * added_dof), 2 / (9 * residual_dof), statistic ** (1 / 3)
        z = ((1 - b) * root - (1 - a)) / math.sqrt(b * root**2 + a)
        return statistic, NormalDist().cdf(-z)


def _project_out(values: Array, terms: Array) -> tuple[Array, int]:
    """Return the residuals of `values` regressed on `terms` (of norm ≤ 1), and their rank."""
    eigenvalues, eigenvectors = np.linalg.eigh(terms.T @ terms)
    is_retained = eigenvalues > 1e-9
    whitened = terms @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]))
    return values - whitened @ (values @ whitened), int(is_retained.sum())


def measure_autocorrelation(series: Array) -> Dependence:
    """Return the lag-1 autocorrelation of `series`, and its one-sided p-value."""
    centered, count = series - series.mean(), len(series)
    if count < 5 or not centered.any():
        return NO_DEPENDENCE
    correlation = float(centered[1:] @ centered[:-1] / (centered @ centered))
    standard_error = (count - 2) / (count * math.sqrt(count - 1))
    return Dependence(correlation, NormalDist().cdf(-(correlation + 1 / count) / standard_error))


@dataclass(frozen=True, eq=False)
class Probe:
    """The rows with a target, from which a ProbeFit is computed for any subset."""

    frame: pd.DataFrame
    y: Array
    feature_kinds: Mapping[str, ColumnKind]

    def fit(
        self, rows: Array, excluded: tuple[str, ...] = (), unit_count: int | None = None
    ) -> ProbeFit:
        """Fit `rows` without the `excluded` features. `unit_count` limits the number of terms.

        A positive target is fitted on the log scale if that has the higher likelihood.
        """
        y = self.y[rows] / (abs(self.y[rows]).max() or 1)
        columns = [
            (self.frame[name].take(rows), kind)
            for name, kind in self.feature_kinds.items()
            if name not in excluded and kind != "text"
        ]
        terms = _build_candidate_terms(columns, compute_centered_ranks(y))
        max_terms = min(_MAX_TERMS, (unit_count or len(rows)) // _ROWS_PER_TERM)
        fits = [_select_terms(terms, y, max_terms)]
        if y.min() > 0 and y.max() > 3 * y.min():
            # Multiplying by the geometric mean makes the sums of squares comparable.
            fits.append(_select_terms(terms, np.log(y) * np.exp(np.log(y).mean()), max_terms))
        return min(fits, key=lambda fit: fit.residuals @ fit.residuals)


def _build_candidate_terms(columns: Sequence[tuple[pd.Series, ColumnKind]], target: Array) -> Array:
    """Return the candidate terms of the columns most related to `target`, as (terms, rows)."""
    blocks = [
        block
        for column, kind in columns
        if len(block := _normalize_terms(_expand_column(column, kind)))
    ]
    blocks.sort(key=lambda block: -round(float(abs(block @ target).max()), 9))
    blocks = blocks[:_MAX_COLUMNS]
    pairs = combinations(blocks[:_MAX_PAIRED_COLUMNS], 2)
    products = [a[i] * b[j] for a, b in pairs for i, j in ((0, 0), (0, -1), (-1, 0))]
    return np.vstack([*blocks, _normalize_terms(iter(products)).reshape(-1, len(target))])


def _expand_column(column: pd.Series, kind: ColumnKind) -> Iterator[Array]:
    """Yield the terms of one column. Its first and its last term also enter products."""
    if kind == "category":
        yield from _list_indicators(column)
        return
    values = to_numeric_array(column, kind)
    is_missing = np.isnan(values)
    if is_missing.all():
        return
    scaled = np.where(is_missing, np.nanmedian(values), values)
    scaled = scaled / (abs(scaled).max() or 1)
    centered, ranks = scaled - scaled.mean(), compute_centered_ranks(values)
    centered /= abs(centered).max() or 1
    yield from (centered, ranks, ranks**2, ranks**3, centered**3, is_missing.astype(float))
    if scaled.min() > 0:
        yield np.log(scaled)
    yield centered**2


def _list_indicators(column: pd.Series) -> Iterator[Array]:
    codes, labels = to_codes(column)
    frequent_codes = np.argsort(-count_codes(codes, len(labels)), kind="stable")[:_MAX_INDICATORS]
    return ((codes == code).astype(float) for code in frequent_codes)


def _normalize_terms(terms: Iterator[Array]) -> Array:
    """Return the non-constant `terms`, centred and with a norm of 1."""
    centered = (term - term.mean() for term in terms)
    return np.array([term / norm for term in centered if (norm := math.sqrt(term @ term)) > 1e-12])


def _select_terms(terms: Array, y: Array, max_terms: int) -> ProbeFit:
    """Add terms by forward selection while each lowers the extended BIC (Chen and Chen, 2008)."""
    row_count = len(y)
    basis, residuals = [np.full(row_count, row_count**-0.5)], y - y.mean()
    total = residuals @ residuals
    min_gain = 1 - (row_count * max(len(terms), 1)) ** (-1 / row_count)
    free_norms = np.ones(len(terms))  # of each term's part that is orthogonal to the basis
    while len(basis) <= max_terms and len(terms):
        gains = np.where(free_norms > 1e-6, (terms @ residuals) ** 2, 0) / free_norms.clip(1e-6)
        # Rounding makes the choice between equal gains independent of the platform.
        best_index = int(np.argmax((gains / (total or 1)).round(12)))
        if gains[best_index] <= min_gain * (residuals @ residuals):
            break
        stacked = np.array(basis)
        direction = terms[best_index] - (stacked @ terms[best_index]) @ stacked
        direction /= math.sqrt(direction @ direction)
        basis.append(direction)
        residuals = residuals - (residuals @ direction) * direction
        free_norms -= (terms @ direction) ** 2
    return ProbeFit(residuals, np.array(basis).T, residuals @ residuals / total if total else 0.0)
