"""Encoding of number columns: imputation, any logarithm or cycle, then scaling."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.data.columns import to_days, to_numbers
from regstudio.prediction.preprocessing.cycles import PERIODS, Cycle, fit_cycle, fit_cycle_limits
from regstudio.prediction.preprocessing.encoder import Encoder, FlagCause, InputColumn, Term
from regstudio.prediction.preprocessing.limits import Limits
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.scaling import Scaler, compute_mean_and_std, fit_scaler

_LOG_FLOOR_FACTOR = 0.01  # of the smallest training value


class ScalarEncoder(Encoder, frozen=True, kw_only=True):
    """Base class of the number and date encoders, whose values have a range."""

    limits: Limits | None = None  # None in an imported model and in package format 1

    @cached_property
    def effective_limits(self) -> Limits | None:
        """The fitted limits, or else those of the training range, if it is known."""
        if self.limits or self.input.low is None or self.input.high is None:
            return self.limits
        return Limits.from_range(self.input.low, self.input.high)

    def read_values(self, column: pd.Series) -> Array:
        """Return `column` in the units of the limits, with NaN for missing values."""
        return to_days(column) if self.input.kind == "date" else to_numbers(column)

    def compute_flags(self, column: pd.Series) -> dict[FlagCause, Array]:
        values = self.read_values(column)
        missing = np.isnan(values)
        if not (limits := self.effective_limits):
            return {"imputed": missing, "outside": ~missing & (self.input.typical is None)}
        return {
            "imputed": missing,
            "outside": limits.detect_outside(values),
            "gap": limits.detect_gaps(values),
        }


class NumberEncoder(
    ScalarEncoder, frozen=True, kw_only=True, tag="number", rename={"fill_value": "fill"}
):
    """Replaces missing values with `fill_value`, takes any logarithm, then applies `scaler`.

    The terms of a `cycle` replace that term. A missing indicator comes last.
    """

    fill_value: float
    scaler: Scaler
    log_floor: float | None = None  # the term is log(max(value, log_floor))
    cycle: Cycle | None = None
    has_missing_indicator: bool = False

    def __post_init__(self) -> None:
        check_invariant(math.isfinite(self.fill_value), "a finite fill value")
        check_invariant(
            self.log_floor is None or (0 < self.log_floor < math.inf and not self.cycle),
            "a finite, positive log_floor, and no cycle beside it",
        )

    @property
    def is_plain(self) -> bool:
        """Whether the only term is an affine function of the value."""
        return not (self.log_floor or self.cycle or self.has_missing_indicator)

    def list_terms(self) -> list[Term]:
        name = self.input.name
        terms = [self.scaler.build_term(f"{name} (log)" if self.log_floor else name, name)]
        if self.cycle:
            terms = [
                scaler.build_term(f"{name} ({function} {harmonic})", name)
                for (function, harmonic), scaler in zip(
                    self.cycle.list_waves(), self.cycle.scalers, strict=True
                )
            ]
        return terms + [Term(name=f"{name}=(missing)", column=name)] * self.has_missing_indicator

    def encode_column(self, column: pd.Series, out: Array) -> None:
        values = to_numbers(column)
        if self.cycle:
            self.cycle.encode_values(values, out)
        else:
            filled = fill_missing(values, self.fill_value)
            out[:, 0] = self.scaler.transform(_apply_log(filled, self.log_floor))
        if self.has_missing_indicator:
            out[:, -1] = np.isnan(values)

    def read_values(self, column: pd.Series) -> Array:
        return to_numbers(column) % self.cycle.period if self.cycle else to_numbers(column)

    def compute_flags(self, column: pd.Series) -> dict[FlagCause, Array]:
        flags = ScalarEncoder.compute_flags(self, column)
        if self.cycle:
            # A single peak looks like a cycle too, so a value from another turn is not ordinary.
            turns = to_numbers(column) / self.cycle.period + 0.5 * ((self.input.low or 0) < 0)
            flags["outside"] = flags["outside"] | (abs(turns - 0.5) > 0.52)
        if self.has_missing_indicator:
            del flags["imputed"]
        return flags

    def describe_fill_value(self) -> float | str:
        return "(average)" if self.cycle else self.fill_value


def fit_number_encoder(
    name: str, column: pd.Series, options: PreprocessingOptions
) -> NumberEncoder:
    """Fit the fill value and the terms of a number column, as `options` encode it."""
    values = to_numbers(column)
    present = values[~np.isnan(values)]
    missing_count = len(values) - len(present)
    if not len(present):
        input_column = InputColumn(name=name, kind="number", missing_count=missing_count)
        return NumberEncoder(input=input_column, fill_value=0.0, scaler=Scaler())
    median = float(np.median(present))
    fill_value = 0.0 if options.missing_numbers == "zero" else median
    if options.missing_numbers == "mean":
        fill_value = compute_mean_and_std(present)[0]
    input_column = InputColumn(
        name=name,
        kind="number",
        low=float(present.min()),
        high=float(present.max()),
        typical=median,
        is_integer=bool((present == np.floor(present)).all()),
        missing_count=missing_count,
    )
    encoding = options.encodings.get(name, "plain")
    log_floor = _compute_log_floor(name, float(present.min())) if encoding == "log" else None
    period = PERIODS.get(encoding)
    return NumberEncoder(
        input=input_column,
        limits=fit_cycle_limits(present, period) if period else None,
        fill_value=fill_value,
        scaler=fit_scaler(_apply_log(fill_missing(values, fill_value), log_floor), options),
        log_floor=log_floor,
        cycle=fit_cycle(present, period, options) if period else None,
        has_missing_indicator=missing_count > 0 and options.missing_indicators.get(name, False),
    )


def _compute_log_floor(name: str, minimum: float) -> float:
    if minimum <= 0:
        raise StudioError(
            f"The encoding “log” needs positive values, but “{name}” has {minimum:g}.",
            Fix("Use it as a plain number", {"encodings": {name: "plain"}}),
            option="encodings",
        )
    return _LOG_FLOOR_FACTOR * minimum or minimum


def _apply_log(values: Array, log_floor: float | None) -> Array:
    return np.log(np.maximum(values, log_floor)) if log_floor else values


def fill_missing(values: Array, fill_value: float) -> Array:
    missing = np.isnan(values)
    return np.where(missing, fill_value, values) if missing.any() else values
