"""Inference of rows that belong together: a column's groups, or repeats of the same features."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.splitmix import draw_permutation, draw_uniform
from regstudio.data.column_selection import has_label_name
from regstudio.data.columns import to_codes, to_numbers
from regstudio.data.options import ColumnKind
from regstudio.training.inference.label_columns import count_sentences, is_code_list
from regstudio.training.inference.probe import MAX_PROBE_ROWS, Dependence, Probe
from regstudio.training.splitting.keys import encode_replicates, list_replicate_columns

SIGNIFICANCE_LEVEL = 0.02  # shared among the candidate columns
MIN_CORRELATION, MIN_REPLICATE_CORRELATION = 0.08, 0.3
# Fewer levels are those of a factor, which stays a feature. The minimum is lower for serial labels,
# such as L07, L08, L09, and for a column that is named like an identifier.
MIN_GROUPS, MIN_SERIAL_GROUPS, MIN_NAMED_GROUPS = 15, 5, 4
_MIN_LABELLED_FRACTION = 0.7
_MIN_OUTER_GROUPS = 8  # an unnamed number with fewer levels is a treatment of its inner groups
_MAX_SCATTERED_GROUP_SIZE = 50
_MAX_RUNS_PER_GROUP = 1.5
_MAX_CANDIDATES = 8
_MIN_REPEATED_FRACTION = 0.15
# Von Neumann's ratio is 1 if the effects of neighbouring numbers are unrelated, and 0 for a curve.
_MIN_LABEL_ROUGHNESS = 0.45
_MAX_CURVE_TERMS = 8  # the probe can fit this many levels of a number exactly
# The frequencies of a measured integer, such as a count or an area, are far more uneven than this.
_MAX_SIZE_VARIATION = 0.7
_MAX_SAMPLED_GROUP_SIZE = 100
_DIGITS = re.compile(r"\d{1,15}")


class Groups(NamedTuple):
    """Groups of related rows."""

    column: str | None  # None for rows that have equal features
    codes: Array
    dependence: Dependence
    inner_columns: tuple[str, ...] = ()  # labels of smaller groups within these

    @property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1


def infer_column_groups(probe: Probe, kinds: dict[str, ColumnKind]) -> Groups | None:
    """Return the column of `kinds` within whose groups the residuals correlate the most."""
    candidates = sorted(_iter_candidates(probe.frame, kinds), key=lambda item: item[0])
    candidates = candidates[:_MAX_CANDIDATES]
    categories = tuple(name for _, name, _ in candidates if kinds[name] != "number")
    fits, results = {}, []
    for _, name, codes in candidates:
        if probe.feature_kinds.keys() == {name}:
            continue
        labelled_rows = np.flatnonzero(probe.frame[name].notna())
        rows, sample_codes = _sample_groups(np.unique(codes[labelled_rows], return_inverse=True)[1])
        rows, is_label = labelled_rows[rows], kinds[name] != "number" or has_label_name(name)
        # Another number stays in the fit if it can, so that only effects beyond a curve count.
        excluded = categories
        if name not in categories and (is_label or codes.max() < _MAX_CURVE_TERMS):
            excluded = (*categories, name)
        if (key := (rows.tobytes(), excluded)) not in fits:
            fits[key] = probe.fit(rows, excluded)
        dependence = fits[key].measure_group_dependence(sample_codes)
        if (
            dependence.p_value * len(candidates) > SIGNIFICANCE_LEVEL
            or dependence.correlation < MIN_CORRELATION
        ):
            continue
        fit = fits[key] if name in excluded else probe.fit(rows, (*categories, name))
        means = np.bincount(sample_codes, fit.residuals) / np.bincount(sample_codes)
        roughness = np.mean(np.diff(means) ** 2) / (2 * means.var(ddof=1))
        if is_label or roughness >= _MIN_LABEL_ROUGHNESS * (1 + 2 / len(means)):
            results.append(Groups(name, codes, fit.measure_group_dependence(sample_codes)))
    return _select_outermost(results, kinds) if results else None


def _select_outermost(results: list[Groups], kinds: dict[str, ColumnKind]) -> Groups:
    """Return the strongest of `results`, or groups that contain those and differ by more."""
    best = max(results, key=lambda groups: round(groups.dependence.correlation, 6))
    for outer in sorted(results, key=lambda groups: -groups.group_count):
        assert outer.column
        assert best.column
        is_treatment = outer.group_count < _MIN_OUTER_GROUPS and kinds[outer.column] == "number"
        pair_count = len(pd.unique(best.codes.astype(np.int64) * outer.group_count + outer.codes))
        if (
            outer.group_count < best.group_count == pair_count
            and (not is_treatment or has_label_name(outer.column))
            # Chance alone gives the outer groups about this share of the inner ones' correlation.
            and outer.dependence.correlation / best.dependence.correlation
            > 1.5 * outer.group_count / best.group_count
        ):
            best = outer._replace(inner_columns=(*best.inner_columns, best.column))
    return best


def _iter_candidates(
    frame: pd.DataFrame, kinds: dict[str, ColumnKind]
) -> Iterator[tuple[int, str, Array]]:
    """Yield the minimum group count, name and codes of each column that could label groups."""
    for name, kind in kinds.items():
        if kind in ("date", "ignored") or frame[name].count() < _MIN_LABELLED_FRACTION * len(frame):
            continue
        is_named = has_label_name(name)
        if kind == "number":
            values = to_numbers(frame[name])
            if not is_named and ((values[:100] % 1 > 0).any() or (values % 1 > 0).any()):
                continue
            codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
            # Counts and codes are consecutive too, but their rows are not side by side.
            is_serial = _are_consecutive(levels) and has_adjacent_groups(codes, len(levels))
            sizes = np.bincount(codes)
            if sizes.std() > _MAX_SIZE_VARIATION * (1 + (is_named or is_serial)) * sizes.mean():
                continue
            if is_code_list(name, levels, codes):
                continue
        elif kind == "category" and count_sentences(frame[name]):
            continue
        else:
            raw_codes, labels = to_codes(frame[name])
            codes, levels = pd.factorize(raw_codes)
            is_serial = len(levels) < MIN_GROUPS * _MAX_SCATTERED_GROUP_SIZE and _are_consecutive(
                np.array([_parse_serial_number(labels[code]) for code in levels if code >= 0])
            )
        min_count = MIN_GROUPS
        if is_named or is_serial:
            min_count = MIN_NAMED_GROUPS if is_named else MIN_SERIAL_GROUPS
        elif not has_adjacent_groups(codes, len(levels)):
            min_count = max(MIN_GROUPS, len(frame) // _MAX_SCATTERED_GROUP_SIZE)
        if min_count <= len(levels) <= (1 - _MIN_REPEATED_FRACTION) * len(frame):
            yield min_count, name, codes


def _parse_serial_number(label: str) -> float:
    """Return the last run of digits in `label`, or NaN."""
    return float(runs[-1]) if (runs := _DIGITS.findall(label)) else np.nan


def _are_consecutive(numbers: Array) -> bool:
    """Return whether most of `numbers` follow each other, unlike the sizes M6, M8 and M10."""
    steps = np.diff(np.sort(numbers))
    return bool(len(steps) and np.mean((steps == 0) | (steps == 1)) > 0.6 and (steps == 1).any())


def infer_replicates(probe: Probe) -> Groups | None:
    """Return the groups of rows with equal features, if they are deliberate and related."""
    frame = probe.frame
    columns = list_replicate_columns(frame, list(probe.feature_kinds))
    if not any(probe.feature_kinds[name] == "number" for name in columns):
        return None
    codes = encode_replicates(frame, columns)
    repeated_fraction = _compute_repeated_fraction(codes)
    if repeated_fraction < _MIN_REPEATED_FRACTION or codes.max() + 1 < MIN_SERIAL_GROUPS:
        return None
    # Columns with few values also repeat by chance, and new rows will then repeat them too.
    is_adjacent = has_adjacent_groups(codes, codes.max() + 1)
    target_codes = pd.factorize(probe.y)[0]
    has_equal_targets = target_codes.max() == codes.max() and (target_codes == codes).all()
    # New rows of a designed grid fall on its points again, and a high interaction looks the same.
    is_grid = max(frame[name].nunique() for name in columns) <= (codes.max() + 1) / 2 and all(
        frame[name].nunique() <= _MAX_CURVE_TERMS for name in columns
    )
    if is_grid and not has_equal_targets:
        return None
    if not (is_adjacent or has_equal_targets) and repeated_fraction < 2 * _estimate_chance_repeats(
        frame, columns
    ):
        return None
    rows, sample_codes = _sample_groups(codes)
    others = tuple(probe.feature_kinds.keys() - columns)
    fit = probe.fit(rows, others, unit_count=int(sample_codes.max()) + 1)
    dependence = fit.measure_group_dependence(sample_codes)
    is_related = (
        dependence.p_value < SIGNIFICANCE_LEVEL / 4
        and dependence.correlation >= MIN_REPLICATE_CORRELATION
    )
    return Groups(None, codes, dependence) if is_related else None


def has_adjacent_groups(codes: Array, group_count: int) -> bool:
    """Return whether the rows of most of the `group_count` groups in `codes` are adjacent."""
    run_count = 1 + np.count_nonzero(codes[1:] != codes[:-1])
    return bool(run_count <= _MAX_RUNS_PER_GROUP * group_count)


def _compute_repeated_fraction(codes: Array) -> float:
    return float(np.mean(np.bincount(codes)[codes] > 1))


def _estimate_chance_repeats(frame: pd.DataFrame, columns: Sequence[str]) -> float:
    """Return the fraction of rows that repeat if each column is permuted independently."""
    permuted = {
        name: frame[name].array.take(draw_permutation(len(frame), 0, stream))
        for stream, name in enumerate(columns)
    }
    return _compute_repeated_fraction(encode_replicates(pd.DataFrame(permuted), columns))


def _sample_groups(codes: Array) -> tuple[Array, Array]:
    """Return about MAX_PROBE_ROWS rows of random groups, and their consecutive codes."""
    if len(codes) <= MAX_PROBE_ROWS:
        return np.arange(len(codes)), codes
    sizes = np.bincount(codes)
    sampled_sizes = np.minimum(sizes, _MAX_SAMPLED_GROUP_SIZE)
    is_selected = draw_uniform(len(sizes), 0) * sampled_sizes.sum() < MAX_PROBE_ROWS
    row_probabilities = (is_selected * sampled_sizes / sizes)[codes]
    rows = np.flatnonzero(draw_uniform(len(codes), 0, 1) < row_probabilities)
    return rows, np.unique(codes[rows], return_inverse=True)[1]
