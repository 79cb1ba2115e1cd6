"""Inference of time order: residuals that drift along a date, a counter or the file's rows."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.data.association import compute_centered_ranks, to_numeric_array
from regstudio.data.column_selection import has_label_name, tokenize_name
from regstudio.data.columns import to_numbers
from regstudio.data.options import ColumnKind
from regstudio.training.inference.groups import Groups, has_adjacent_groups
from regstudio.training.inference.probe import (
    MAX_PROBE_ROWS,
    Dependence,
    Probe,
    ProbeFit,
    measure_autocorrelation,
)

SIGNIFICANCE_LEVEL = 0.008  # of each test, shared among the candidate columns
MIN_TIMES, MIN_ROWS = 8, 12
_MIN_CORRELATION, _MIN_EXPLAINED_FRACTION = 0.15, 0.05
# Without a time column, files are often sorted by something else, so more evidence is needed.
_MIN_ROW_ORDER_CORRELATION = 0.35
_MAX_HELD_COLUMNS = 3  # such as the setpoints in a log
_MIN_ROWS_FOR_MINOR_DRIFT = 30
_MAX_CANDIDATES = 3
# A sorted number may be a time or a setting. If the values cannot tell, its name breaks the tie.
_CALENDAR_TOKENS = frozenset(
    {
        *("day", "week", "month", "quarter", "year", "date", "timestamp"),
        *("tag", "woche", "monat", "jahr", "datum", "jour", "semaine", "mois", "année"),
        *("día", "dia", "semana", "mes", "año", "ano", "giorno", "anno", "dag", "jaar"),
    }
)
# These also name settings, such as a curing time, so they count only beside an irregular drift.
_ELAPSED_TIME_TOKENS = frozenset({"time", "elapsed", "zeit", "temps", "tiempo", "tijd"})
_YEAR_RANGE, _UNIX_SECONDS_RANGE = (1600, 2200), (6e8, 4e9)

# "clock": certainly a time. "counter": evenly spaced integers. "sorted": any other rising number.
KeyKind = Literal["clock", "counter", "sorted"]


class TimeOrder(NamedTuple):
    """An order along which the residuals are related."""

    column: str | None  # None for the order of the file's rows


def infer_time_order(
    probe: Probe, kinds: dict[str, ColumnKind], groups: Groups | None, allow_row_order: bool
) -> TimeOrder | None:
    """Return the column of `kinds`, or else the row order, along which the target drifts.

    If `groups` follow each other in time, only a drift from group to group counts.
    """
    if len(probe.y) < MIN_ROWS:
        return None
    candidates = sorted(_iter_candidates(probe, kinds), key=lambda item: item[0])[:_MAX_CANDIDATES]
    for key_kind, name, times in candidates:
        if _has_drift(probe, name, key_kind, times, groups, len(candidates)):
            return TimeOrder(name)
    if allow_row_order and not (groups or candidates) and not _is_sorted_listing(probe):
        rows = np.arange(len(probe.y))[-MAX_PROBE_ROWS:]
        dependence = measure_autocorrelation(probe.fit(rows).clipped_residuals)
        if (
            dependence.correlation >= _MIN_ROW_ORDER_CORRELATION
            and dependence.p_value < SIGNIFICANCE_LEVEL / 2
        ):
            return TimeOrder(None)
    return None


def _iter_candidates(
    probe: Probe, kinds: dict[str, ColumnKind]
) -> Iterator[tuple[KeyKind, str, Array]]:
    """Yield each date column, and each number column that is sorted as a time would be."""
    for name, kind in kinds.items():
        if kind not in ("date", "number"):
            continue
        times = to_numeric_array(probe.frame[name], kind)
        present = times[~np.isnan(times)]
        if len(present) < 0.8 * len(times):
            continue
        in_clock_range = any(
            low <= present.min() <= present.max() <= high
            for low, high in (_YEAR_RANGE, _UNIX_SECONDS_RANGE)
        )
        is_epoch = in_clock_range and ("time" in tokenize_name(name) or _has_calendar_name(name))
        is_clock = kind == "date" or is_epoch or _has_calendar_name(name)
        steps = np.diff(np.sort(present) if kind == "date" else present)
        if is_clock and (steps <= 0).all():  # the newest row is first
            steps = -steps
        if (steps < 0).any():
            continue
        if (time_count := 1 + np.count_nonzero(steps)) < MIN_TIMES:
            continue
        if kind == "date" or is_epoch or (is_clock and probe.feature_kinds.keys() - {name}):
            yield "clock", name, times
        elif is_clock:  # as the only feature, a day may well be an age
            yield "counter", name, times
        elif time_count >= len(present) / 2 and probe.feature_kinds.keys() - {name}:
            yield "counter" if np.mean(steps == 1) > 0.7 else "sorted", name, times


def _has_calendar_name(name: str) -> bool:
    return not _CALENDAR_TOKENS.isdisjoint(tokenize_name(name))


def _has_drift(
    probe: Probe,
    name: str,
    key_kind: KeyKind,
    times: Array,
    groups: Groups | None,
    candidate_count: int,
) -> bool:
    """Return whether the residuals depend on `times` as on a time, and not as on a setting."""
    rows = np.flatnonzero(~np.isnan(times))
    rows = rows[sample_indices(len(rows), MAX_PROBE_ROWS)]
    rows = rows[np.argsort(times[rows], kind="stable")]
    if _is_monotonic(probe.y[rows]) and key_kind != "clock":
        return False
    group_column = (groups.column,) if groups and groups.column else ()
    fit = probe.fit(rows, (name, *group_column))
    units = np.unique(times[rows], return_inverse=True)[1]
    is_nested = groups and has_adjacent_groups(groups.codes[rows], groups.group_count)
    if groups and is_nested:
        units = np.cumsum(np.diff(groups.codes[rows], prepend=groups.codes[rows[0]]) != 0)

    def is_significant(dependence: Dependence, min_correlation: float) -> bool:
        return bool(
            dependence.p_value * candidate_count < SIGNIFICANCE_LEVEL
            and dependence.correlation >= min_correlation
        )

    autocorrelation, trend = _measure_unit_drift(fit, units)
    has_evidence = is_significant(autocorrelation, _MIN_CORRELATION)
    has_evidence |= is_significant(trend, _MIN_EXPLAINED_FRACTION)
    if key_kind == "clock" and not groups and units[-1] < 0.8 * len(rows):
        has_evidence |= is_significant(fit.measure_group_dependence(units), _MIN_CORRELATION)
    if not has_evidence:
        return False
    if groups and not is_nested:
        row_correlation = measure_autocorrelation(fit.clipped_residuals).correlation
        if row_correlation < groups.dependence.correlation:
            return False
    if key_kind != "clock" and name in probe.feature_kinds and not has_label_name(name):
        # A setting has a smooth effect, and is often the main one. A drift is irregular or minor.
        smooth_fit = probe.fit(rows, group_column)
        is_irregular = is_significant(_measure_unit_drift(smooth_fit, units)[0], 0.3)
        is_minor = fit.unexplained_fraction < 0.5 and len(rows) >= _MIN_ROWS_FOR_MINOR_DRIFT
        is_elapsed_time = is_irregular and not _ELAPSED_TIME_TOKENS.isdisjoint(tokenize_name(name))
        return [is_irregular, is_minor, is_elapsed_time, key_kind == "counter"].count(True) >= 2
    return True


def _measure_unit_drift(fit: ProbeFit, units: Array) -> tuple[Dependence, Dependence]:
    """Return the autocorrelation and the trend of the mean residual of the ordered `units`."""
    means = np.bincount(units, fit.clipped_residuals) / np.bincount(units)
    ranks = compute_centered_ranks(np.arange(len(means), dtype=float))
    terms = np.column_stack([ranks, ranks**2]) / len(means) ** 0.5
    if len(means) < len(units):
        constant = np.full((len(means), 1), len(means) ** -0.5)
        fit = ProbeFit(means - means.mean(), constant, fit.unexplained_fraction)
    return measure_autocorrelation(means), fit.measure_explained_variance(terms)


def _is_sorted_listing(probe: Probe) -> bool:
    """Return whether the rows are arranged by their values, so that neighbours are alike anyway."""
    columns = [
        to_numbers(probe.frame[name])[-MAX_PROBE_ROWS:]
        for name, kind in probe.feature_kinds.items()
        if kind == "number" and not _has_calendar_name(name)
    ]
    held_count = sum(np.mean(values[1:] == values[:-1]) > 0.4 for values in columns)
    has_measurement = any(len(np.unique(values)) > len(values) / 3 for values in columns)
    is_listing = held_count > _MAX_HELD_COLUMNS or (held_count and not has_measurement)
    return not columns or bool(is_listing) or any(map(_is_monotonic, [probe.y, *columns]))


def _is_monotonic(values: Array) -> bool:
    """Return whether `values` are sorted, as a whole or within a few blocks."""
    steps = np.diff(values)
    rising_count, falling_count = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    step_count = rising_count + falling_count
    return bool(step_count >= MIN_TIMES and min(rising_count, falling_count) < 0.15 * step_count)
