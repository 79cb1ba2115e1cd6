"""Encoding of date columns: a linear trend, plus the cycles that repeat in the training rows."""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.data.columns import format_date, to_days
from regstudio.prediction.preprocessing.encoder import InputColumn, Term
from regstudio.prediction.preprocessing.numbers import ScalarEncoder, fill_missing
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.scaling import Scaler, fit_scaler

DAYS_PER_YEAR = 365.2425
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Each cycle's period in days, and the number of equal phase bins used to measure its coverage.
_CYCLES = ((DAYS_PER_YEAR, 4), (1.0, 24))
_ROWS_PER_TERM = 10
_MAX_ABS_DAY = 2**63 / 86_400e6  # dates are int64 microseconds


class FourierTerm(
    FittedStruct, frozen=True, kw_only=True, rename={"phase": "shift", "fill_value": "fill"}
):
    """A periodic term: sin(2π (days / period + phase))."""

    period: float
    phase: float
    fill_value: float
    scaler: Scaler

    def __post_init__(self) -> None:
        is_valid = self.period > 1e-6 and abs(self.phase) <= 1 and abs(self.fill_value) <= 1
        check_invariant(is_valid, "a positive period, and a phase and fill_value in [-1, 1]")

    @property
    def name(self) -> str:
        cycle = "season" if self.period == DAYS_PER_YEAR else "time of day"
        return f"{cycle}, {'cosine' if self.phase else 'sine'}"


class DateEncoder(
    ScalarEncoder,
    frozen=True,
    kw_only=True,
    tag="date",
    rename={"fill_value": "fill", "fourier_terms": "waves", "weekday_fractions": "weekday_shares"},
):
    """Encodes a date as a trend, Fourier terms and weekday indicators.

    A missing date takes `fill_value` for the trend and the training mean for the other terms.
    """

    fill_value: float
    scaler: Scaler
    fourier_terms: tuple[FourierTerm, ...] = ()
    weekdays: tuple[int, ...] = ()  # weekdays with an indicator; Monday is 0
    weekday_fractions: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        days = (self.fill_value, self.input.low or 0, self.input.high or 0)
        check_invariant(all(abs(day) < _MAX_ABS_DAY for day in days), "dates in datetime64 range")
        np.datetime64(str(self.input.typical or "NaT"), "us")  # raises ValueError if not a date
        self.check_name_length(len(self.fourier_terms) + len(self.weekdays))
        check_invariant(all(0 <= day < 7 for day in self.weekdays), "weekdays from 0 to 6")
        check_invariant(
            len(self.weekday_fractions) == len(self.weekdays), "one fraction per weekday"
        )
        check_invariant(
            all(0 <= fraction <= 1 for fraction in self.weekday_fractions), "fractions in [0, 1]"
        )

    def list_terms(self) -> list[Term]:
        name = self.input.name
        return [
            self.scaler.build_term(f"{name} (days since 1970)", name),
            *(term.scaler.build_term(f"{name} ({term.name})", name) for term in self.fourier_terms),
            *(Term(name=f"{name}={WEEKDAYS[day]}", column=name) for day in self.weekdays),
        ]

    def encode_column(self, column: pd.Series, out: Array) -> None:
        days = to_days(column)
        out[:, 0] = self.scaler.transform(fill_missing(days, self.fill_value))
        for index, term in enumerate(self.fourier_terms, 1):
            values = _compute_sine(days, term.period, term.phase)
            out[:, index] = term.scaler.transform(fill_missing(values, term.fill_value))
        if self.weekdays:
            indicators = out[:, -len(self.weekdays) :]
            indicators[:] = _compute_weekday(days)[:, None] == self.weekdays
            indicators[np.isnan(days)] = self.weekday_fractions

    def describe_fill_value(self) -> str:
        return format_date(self.fill_value)


def fit_date_encoder(name: str, column: pd.Series, options: PreprocessingOptions) -> DateEncoder:
    """Fit the trend, Fourier terms and weekday indicators of a date column."""
    days = to_days(column)
    present = days[~np.isnan(days)]
    missing_count = len(days) - len(present)
    if not len(present):
        input_column = InputColumn(name=name, kind="date", missing_count=missing_count)
        return DateEncoder(input=input_column, fill_value=0.0, scaler=Scaler())
    median = float(np.quantile(present, 0.5, method="lower"))
    fill_value = float(present.mean()) if options.missing_numbers == "mean" else median
    input_column = InputColumn(
        name=name,
        kind="date",
        low=float(present.min()),
        high=float(present.max()),
        typical=format_date(median),
        is_integer=bool((present == np.floor(present)).all()),
        missing_count=missing_count,
    )
    weekday_fractions = _compute_weekday_fractions(present)
    return DateEncoder(
        input=input_column,
        fill_value=fill_value,
        scaler=fit_scaler(fill_missing(days, fill_value), options),
        fourier_terms=_fit_fourier_terms(present, options),
        weekdays=tuple(weekday_fractions),
        weekday_fractions=tuple(weekday_fractions.values()),
    )


def _compute_sine(days: Array, period: float, phase: float) -> Array:
    return np.sin(2 * np.pi * (days / period % 1 + phase))


def _compute_weekday(days: Array) -> Array:
    return (np.floor(days) + 3) % 7  # 1970-01-01 was a Thursday


def _fit_fourier_terms(days: Array, options: PreprocessingOptions) -> tuple[FourierTerm, ...]:
    """Return a sine and a cosine term for each cycle that `days` can identify.

    A cycle observed only once, or at only a few phases, is confounded with the trend.
    """
    terms = []
    for period, bin_count in _CYCLES:
        if len(days) < 2 * _ROWS_PER_TERM or np.ptp(days) < 1.5 * period:
            continue
        # The half-bin offset keeps quarter starts and full hours away from bin edges.
        bin_positions = (days / period * bin_count + 0.5) % bin_count
        if np.count_nonzero(np.bincount(bin_positions.astype(np.intp))) < 4:
            continue
        for phase in (0.0, 0.25):
            values = _compute_sine(days, period, phase)
            fill_value, scaler = float(values.mean()), fit_scaler(values, options)
            terms.append(
                FourierTerm(period=period, phase=phase, fill_value=fill_value, scaler=scaler)
            )
    return tuple(terms)


def _compute_weekday_fractions(days: Array) -> dict[int, float]:
    """Return the fraction of rows on each frequent weekday except the first, the reference.

    The result is empty unless the rows are roughly daily and span three weeks.
    """
    dates = np.unique(np.floor(days))
    if len(dates) < 15 or np.ptp(dates) < 20 or np.median(np.diff(dates)) > 3:
        return {}
    counts = np.bincount(_compute_weekday(days).astype(np.intp))
    frequent_weekdays = np.flatnonzero(counts >= _ROWS_PER_TERM)
    return {int(day): float(counts[day] / len(days)) for day in frequent_weekdays[1:]}
