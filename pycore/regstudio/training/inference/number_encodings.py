"""Tests of whether a number column is better encoded as codes, a cycle or a logarithm."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.data.association import compute_centered_ranks
from regstudio.data.column_selection import has_label_name, tokenize_name
from regstudio.data.columns import to_numbers
from regstudio.data.individuals import has_individual_name
from regstudio.prediction.preprocessing import cycles
from regstudio.prediction.preprocessing.options import Encoding
from regstudio.training.inference.label_columns import has_code_name
from regstudio.training.inference.probe import Probe, ProbeFit
from regstudio.training.level_effects import assign_folds, cross_fit_effects

MIN_ROWS = 12
_POSITIVE_EVIDENCE, _STRONG_EVIDENCE = 2.0, 6.0  # differences in BIC (Kass and Raftery, 1995)
_MIN_END_FRACTION = 0.12  # of a cycle's values, in the outer fifth of their range
_MIN_LOG_RATIO = 30  # of the largest to the smallest value
_MIN_ROWS_PER_CODE = 2
_SETTING_STEP = 50  # multiples of this are settings, however irregular their effect
_MIN_UNNAMED_CODES = 5  # a cubic passes through any four effects
_MAX_PROBED_CODES = 10  # the probe's terms can follow the effects of up to this many
_CODE_SIGNIFICANCE_LEVEL = 0.002
_MAX_CODE_ERROR_RATIO = 0.9  # of the held-out squared error to that of a curve
# Von Neumann's ratio is 1 if the effects of neighbouring numbers are unrelated, and 0 for a curve.
_MIN_CODE_ROUGHNESS = 0.45
_MIN_IRREGULAR_FRACTION = 0.2  # of the variance of the codes' effects, which no curve explains
_ANGLE_TOKENS = "angle azimuth bearing direction dir heading orientation phase theta phi winkel"
_CYCLE_TOKENS: dict[Encoding, str] = {
    "degrees": f"{_ANGLE_TOKENS} deg degree degrees",
    "days_of_year": "doy yday dayofyear day",
    "radians": f"{_ANGLE_TOKENS} rad radians",
    "hours": "hour hr clock tod stunde uhrzeit heure hora",
    "months": "month mnth monat mois mes",
    "weekdays": "weekday dow wday dayofweek wochentag",
}
_WHOLE_NUMBER_CYCLES = ("days_of_year", "months", "weekdays")


class Finding(NamedTuple):
    encoding: Encoding
    evidence: str  # completes a sentence that starts with the column's name


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """A number feature, in the rows of `probe` that have a value."""

    name: str
    probe: Probe
    clusters: Array  # for each row of `probe`; equal for rows that are held out together

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(~np.isnan(to_numbers(self.probe.frame[self.name])))

    @cached_property
    def values(self) -> Array:
        return to_numbers(self.probe.frame[self.name])[self.rows]

    @cached_property
    def is_integer(self) -> bool:
        return not (self.values % 1).any()

    @cached_property
    def others_fit(self) -> ProbeFit:
        """The fit of the other features."""
        return self.probe.fit(self.rows, (self.name,))

    def list_periods(self) -> list[Encoding]:
        """Return the cycles of which the values cover one turn, from 0 or centred on 0."""
        low, high = self.values.min(), self.values.max()
        return [
            encoding
            for encoding in _CYCLE_TOKENS
            if (period := cycles.PERIODS[encoding])
            and 0.7 * period <= high - low <= 1.001 * period
            and (
                (self.is_integer and low >= 0 and high <= math.ceil(period))
                if encoding in _WHOLE_NUMBER_CYCLES
                else high <= (1.001 if low >= 0 else 0.501) * period and low >= -0.501 * period
            )
            and not (encoding == "radians" and (self.is_integer or "deg" in self.name.lower()))
            and not cycles.find_phase_gaps(self.values, period)
        ]

    def spans_decades(self) -> bool:
        low, high = self.values.min(), self.values.max()
        return bool(0 < low <= high / _MIN_LOG_RATIO and len(np.unique(self.values)) > 2)

    def may_be_codes(self, all_features_fit: ProbeFit) -> bool:
        """Return whether the values repeat, and their name, number or residuals call for a test."""
        level_count = len(np.unique(self.values))
        if not self.is_integer or not 3 <= level_count <= len(self.rows) / _MIN_ROWS_PER_CODE:
            return False
        if has_individual_name(tokenize_name(self.name)):  # the model would store the numbers
            return False
        if has_code_name(self.name) or has_label_name(self.name):
            return True
        if not (self.values % _SETTING_STEP).any():
            return False
        if level_count <= _MAX_PROBED_CODES:
            return level_count >= _MIN_UNNAMED_CODES
        codes = np.unique(to_numbers(self.probe.frame[self.name]), return_inverse=True)[1]
        return all_features_fit.measure_group_dependence(codes).p_value < _CODE_SIGNIFICANCE_LEVEL


def detect_codes(column: NumberColumn) -> Finding | None:
    """Compare the held-out errors of an effect for each value and of a curve.

    With a name such as "type", the effects need only be better than a straight line.
    """
    is_named = has_code_name(column.name) or has_label_name(column.name)
    residuals, folds = column.others_fit.residuals, assign_folds(column.clusters[column.rows])
    codes = np.unique(column.values, return_inverse=True)[1]
    p_value = column.others_fit.measure_group_dependence(codes).p_value
    if p_value > _CODE_SIGNIFICANCE_LEVEL * (5 if is_named else 1):
        return None
    curves = _list_curves(column.values, 3)
    curves = curves[:1] if is_named else curves
    curve_error = min(_cross_validate(residuals, terms, folds) for terms in curves)
    code_error = np.mean((residuals - cross_fit_effects(residuals, codes, folds)) ** 2)
    if code_error >= _MAX_CODE_ERROR_RATIO * curve_error:
        return None
    means = np.bincount(codes, residuals) / np.bincount(codes)
    unexplained = min(np.var(_remove_fit(means[codes], terms)) for terms in curves)
    is_irregular = unexplained >= _MIN_IRREGULAR_FRACTION * means[codes].var() and (
        is_named or np.mean(np.diff(means) ** 2) >= _MIN_CODE_ROUGHNESS * 2 * means.var(ddof=1)
    )
    evidence = (
        f"holds codes, so it is a category: an effect for each of its {len(means):,} values lowers "
        f"the held-out error by {1 - math.sqrt(code_error / curve_error):.0%}."
    )
    return Finding("category", evidence) if is_irregular else None


def detect_cycle(column: NumberColumn) -> Finding | None:
    """Compare the BIC of waves and of polynomials. A name such as "hour" settles a tie."""
    if not (encodings := column.list_periods()):
        return None
    fit, values, tokens = column.others_fit, column.values, set(tokenize_name(column.name))
    compute_bic = partial(_compute_bic, fit)
    baseline = compute_bic(np.zeros((len(values), 0)))
    curve_bic = min(baseline, *map(compute_bic, _list_curves(values, 5)))
    # A bell-shaped variable can span one turn by chance, but has few values near its ends.
    has_dense_ends = np.mean(abs(_compute_powers(values, 1)) > 0.8) >= _MIN_END_FRACTION
    candidates = []
    for encoding in encodings:
        period = cycles.PERIODS[encoding]
        waves = cycles.compute_waves(values, period, cycles.count_harmonics(values, period))
        bic = min(compute_bic(waves[:, :end]) for end in range(2, waves.shape[1] + 1, 2))
        is_named = not tokens.isdisjoint(_CYCLE_TOKENS[encoding].split())
        if is_named:  # a sharp peak has further harmonics, which polynomials may follow better
            finer_bic = compute_bic(cycles.compute_waves(values, period, 3))
            is_wave = bic < baseline and min(bic, finer_bic) < curve_bic + _STRONG_EVIDENCE
        else:
            is_wave = bool(has_dense_ends) and bic < min(
                baseline - _STRONG_EVIDENCE, curve_bic - _POSITIVE_EVIDENCE
            )
        # A trend is a jump between the ends of the turn.
        has_jump = compute_bic(np.column_stack([waves, values])) < bic - _STRONG_EVIDENCE
        if is_wave and not has_jump:
            # Degrees and days of the year fit almost equally, so only a name prefers days.
            candidates.append((is_named, encoding == "degrees", -bic, encoding))
    if not candidates:
        return None
    encoding = max(candidates)[-1]
    evidence = (
        f"is cyclic, with a period of {cycles.PERIODS[encoding]:.5g}: its values cover one turn, "
        "and its effect is a wave whose ends meet."
    )
    return Finding(encoding, evidence)


def detect_log_scale(column: NumberColumn) -> Finding | None:
    """Compare the BIC of polynomials in the values and in their logarithms."""
    if not column.spans_decades():
        return None
    probe, values = column.probe, column.values
    # Models fit the target as it is, and the probe takes no logarithm of a centred one.
    centered = Probe(probe.frame, probe.y - probe.y[column.rows].mean(), probe.feature_kinds)
    fit = centered.fit(column.rows, (column.name,))
    plain_bic, log_bic = (
        min(_compute_bic(fit, _compute_powers(x, degree)) for degree in (0, 1, 2, 3))
        for x in (values, np.log(values))
    )
    if plain_bic - log_bic <= _STRONG_EVIDENCE:
        return None
    decade_count = math.log10(values.max()) - math.log10(values.min())
    evidence = (
        f"is used on a log scale: it spans {decade_count:.1f} decades, and the target follows its "
        "logarithm more closely."
    )
    return Finding("log", evidence)


def _compute_powers(values: Array, degree: int) -> Array:
    """Return the Legendre polynomials of degrees 1 to `degree` over the range of `values`."""
    scaled = values / abs(values).max()
    positions = 2 * (scaled - scaled.min()) / (np.ptp(scaled) or 1) - 1
    return np.polynomial.legendre.legvander(positions, degree)[:, 1:]


def _list_curves(values: Array, max_degree: int) -> list[Array]:
    """Return the terms of polynomials in `values` and in their ranks, the straight line first."""
    return [
        _compute_powers(x, degree)
        for x in (values, compute_centered_ranks(values))
        for degree in range(1, max_degree + 1)
    ]


def _remove_fit(values: Array, terms: Array) -> Array:
    design = np.column_stack([np.ones(len(values)), terms])
    return values - design @ np.linalg.lstsq(design, values, rcond=1e-9)[0]


def _compute_bic(fit: ProbeFit, terms: Array) -> float:
    """Return the BIC, up to a constant, after `terms` are added to `fit`."""
    remainder = _remove_fit(fit.residuals, terms - fit.basis @ (fit.basis.T @ terms))
    # The target is at most 1 in magnitude, so the floor is above any rounding error.
    deviance = (len(remainder) - fit.basis.shape[1]) * math.log(np.mean(remainder**2) + 1e-20)
    return deviance + terms.shape[1] * math.log(len(remainder))


def _cross_validate(values: Array, terms: Array, folds: Array) -> float:
    """Return the held-out mean squared error of the regression of `values` on `terms`."""
    design, errors = np.column_stack([np.ones(len(values)), terms]), values.copy()
    for fold in np.unique(folds):
        is_holdout = folds == fold
        x = design[~is_holdout]
        weights = np.linalg.lstsq(x.T @ x, values[~is_holdout] @ x, rcond=1e-12)[0]
        errors[is_holdout] -= design[is_holdout] @ weights
    return float(np.mean(errors**2))
