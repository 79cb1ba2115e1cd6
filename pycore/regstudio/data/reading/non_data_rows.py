"""Detection of non-data rows below the header: blanks, comments, repeated headers and summaries."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regstudio.data.cell_text import format_cell_value, normalize_text
from regstudio.data.reading.cells import Array, RawCells, RawColumn, TextColumn, join_texts
from regstudio.data.reading.column_types import TypedColumn
from regstudio.data.reading.header import is_number_or_date
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS

# Summary rows contain totals, averages or other statistics, within the table or in its footer.
#
# A label is weak evidence, since "Average" is also a rating and "SD" a state. Rows that share a
# label are therefore classified together, by their values and by their blank cells.

Statistic = Callable[[Array], float]


@dataclass(frozen=True)
class _SummaryKind:
    """A type of summary row: its label keywords and the statistics that it may contain."""

    keywords: tuple[str, ...]
    statistics: tuple[Statistic, ...]
    is_distinctive: bool = False  # the keywords rarely occur in data


def _compute_sample_std(values: Array) -> float:
    return float(values.std(ddof=1))


def _split_keywords(text: str) -> tuple[str, ...]:
    return tuple(text.split("|"))


# A row of totals often holds the mean where a sum would be meaningless.
_TOTAL_KIND = _SummaryKind(
    _split_keywords(
        "total|totaal|totaux|sum|somme|gesamt|ergebnis|合计|合計|小计|小計|总计|итого|всего"
    ),
    (np.sum, np.mean),
    is_distinctive=True,
)
_MEAN_KIND = _SummaryKind(
    _split_keywords("mean|average|avg|mittelwert|durchschnitt|moyenne|promedio"), (np.mean,), True
)
_OTHER_KIND = _SummaryKind(
    _split_keywords(
        "median|min|max|count|std|sd|s.d|standard dev|standardabw|cv|rsd|range|variance"
    ),
    (np.median, np.min, np.max, len, np.ptp, np.std, _compute_sample_std),
)
_UNLABELED_KIND = _SummaryKind((), (np.sum, np.mean, _compute_sample_std))
_LABEL_PREFIXES, _LABEL_SUFFIXES = (
    "sub|grand|zwischen|gesamt|teil",
    "s|e|a|me|imum|ev|dev|iation|eichung|ergebnis",
)
_MAX_LABEL_LENGTH = 40
_MAX_PROBE_ROWS, _MAX_PROBE_COLUMNS = 8, 12  # limits on the cells tested per label
_MAX_FOOTER_ROWS, _MAX_BLOCK_ROWS = 10, 5000
_SIGNIFICANCE_LEVEL = 0.01


class SummaryRowMasks(NamedTuple):
    """Boolean row masks of confirmed and suspected summary rows."""

    confirmed: Array
    suspected: Array


class _SummaryMatch(NamedTuple):
    """How well a row matches the statistics of a block of data rows."""

    matched_fraction: float = 0  # the fraction of the row's numbers that equal a statistic
    p_value: float = 1  # approximate probability that a data row matches as closely
    is_sum: bool = False


def find_summary_rows(
    columns: Mapping[str, RawColumn], typed_columns: Mapping[str, TypedColumn], lines: Array
) -> SummaryRowMasks:
    """Return masks of the rows that contain totals, averages or other statistics."""
    detector = _TotalsDetector(columns, typed_columns, lines)
    labels_by_column = {
        name: labels
        for name, column in columns.items()
        if isinstance(column, TextColumn) and (labels := _find_summary_labels(column))
    }
    with np.errstate(over="ignore", invalid="ignore"):
        # Two passes: a grand total matches only once another column's subtotals are excluded.
        for name in [*labels_by_column] * 2:
            detector.scan_labeled_rows(name, labels_by_column[name])
        detector.scan_unlabeled_rows()
    return SummaryRowMasks(detector.confirmed, detector.suspected & ~detector.confirmed)


def _find_summary_labels(cells: TextColumn) -> dict[_SummaryKind, Array]:
    """Return a row mask for each kind of summary label that occurs in `cells`."""
    lowercase, label_masks = join_texts(cells.texts).lower(), {}
    for kind in (_TOTAL_KIND, _MEAN_KIND, _OTHER_KIND):
        if keywords := "|".join(re.escape(word) for word in kind.keywords if word in lowercase):
            search_label = re.compile(
                rf"\b(?:{_LABEL_PREFIXES})?(?:{keywords})(?:{_LABEL_SUFFIXES})?\b"
            ).search
            has_label = [
                len(t) <= _MAX_LABEL_LENGTH and bool(search_label(t)) for t in lowercase.split("\0")
            ]
            if any(has_label):
                label_masks[kind] = np.array(has_label)[cells.codes]
    return label_masks


class _TotalsDetector:
    """Detector that accumulates the `confirmed` and `suspected` summary row masks."""

    def __init__(
        self,
        columns: Mapping[str, RawColumn],
        typed_columns: Mapping[str, TypedColumn],
        lines: Array,
    ) -> None:
        self.columns, self.typed_columns, self.line_numbers = columns, typed_columns, lines
        self.confirmed, self.suspected = np.zeros((2, len(lines)), bool)

    def scan_labeled_rows(self, name: str, labels: Mapping[_SummaryKind, Array]) -> None:
        """Classify the rows that have a summary label in column `name`."""
        is_labeled = np.logical_or.reduce(list(labels.values()))
        data_rows = np.flatnonzero(~is_labeled & ~self.confirmed)
        if not len(data_rows):
            return
        in_footer = np.arange(len(is_labeled)) > max(
            int(data_rows[-1]), len(is_labeled) - 1 - _MAX_FOOTER_ROWS
        )
        in_value_column = self.typed_columns[name].kind in ("number", "date") and len(data_rows) > 1
        for kind, label_mask in labels.items():
            if len(rows := np.flatnonzero(label_mask & ~in_footer & ~self.confirmed)):
                self._classify_rows(rows, kind, data_rows, in_value_column, is_footer_only=False)
            is_footer_only = not label_mask[~in_footer].any()
            for row in np.flatnonzero(label_mask & in_footer & ~self.confirmed).reshape(-1, 1):
                self._classify_rows(row, kind, data_rows, in_value_column, is_footer_only)

    def _classify_rows(
        self,
        rows: Array,
        kind: _SummaryKind,
        data_rows: Array,
        in_value_column: bool,
        is_footer_only: bool,
    ) -> None:
        """Mark `rows` as confirmed or suspected summaries, or leave them as data.

        `in_value_column` means that the label is in a column of numbers or dates, and
        `is_footer_only` that it occurs only at the end of the table.
        """
        probe_rows = rows[:_MAX_PROBE_ROWS].tolist()
        matches = [self._match_row(row, kind, data_rows) for row in probe_rows]
        dense_masks = [
            mask for mask in self._blank_masks if 20 * mask[data_rows].sum() <= len(data_rows)
        ]
        blank_count = float(
            np.median([sum(mask[row] for mask in dense_masks) for row in probe_rows])
        )
        # Use the 20th percentile, because a few summaries may be stale.
        matched_fraction = sorted(match.matched_fraction for match in matches)[len(matches) // 5]
        p_value = np.prod([match.p_value for match in matches])
        is_significant = p_value < (
            _SIGNIFICANCE_LEVEL if is_footer_only or blank_count else _SIGNIFICANCE_LEVEL**2
        )
        # Rows such as "CV" follow an average, whatever they compute.
        follows_summary = self.confirmed[
            data_rows[np.maximum(np.searchsorted(data_rows, rows) - 1, 0)] + 1
        ].all()
        if kind.is_distinctive:
            are_sums = all(match.is_sum for match in matches) and (is_footer_only or is_significant)
            matches_statistics = (
                (matched_fraction == 1 and (is_significant or is_footer_only))
                or (matched_fraction >= 0.5 and blank_count > 0)
                or are_sums
            )
            is_confirmed = (
                matches_statistics
                or in_value_column
                or (blank_count > 1 and 2 * blank_count >= len(dense_masks) - 1)
            )
        else:
            is_confirmed = matched_fraction == 1 and (
                blank_count > 0 or (is_significant and is_footer_only)
            )
        if is_confirmed or (
            follows_summary and (blank_count > 0 or is_footer_only or matched_fraction == 1)
        ):
            self.confirmed[rows] = True
        elif kind.is_distinctive and (
            is_footer_only or (matched_fraction > 0.5 and p_value < _SIGNIFICANCE_LEVEL)
        ):
            self.suspected[rows] = True

    def scan_unlabeled_rows(self) -> None:
        """Classify the last row and rows with a blank first cell, using only their values."""
        is_unlabeled = next(iter(self.columns.values())).compute_blank_mask() & ~self.confirmed
        rows, data_rows = (
            np.flatnonzero(is_unlabeled).tolist(),
            np.flatnonzero(~is_unlabeled & ~self.confirmed),
        )
        if 0 < len(rows) < len(data_rows):
            matches = [
                self._match_row(row, _UNLABELED_KIND, data_rows) for row in rows[:_MAX_PROBE_ROWS]
            ]
            p_values = [match.p_value for match in matches if match.matched_fraction == 1]
            if 2 * len(p_values) > len(matches) and np.prod(p_values) < _SIGNIFICANCE_LEVEL**2:
                self.confirmed[rows] = [
                    self._match_row(row, _UNLABELED_KIND, data_rows).matched_fraction == 1
                    for row in rows
                ]
        if not self.confirmed[-1]:
            self._classify_last_row()

    def _classify_last_row(self) -> None:
        """Classify an unlabeled last row of sums, unless a sum equals a single row's value."""
        rows_above = np.flatnonzero(~self.confirmed[:-1])
        columns = [values for values in self._numeric_columns if not np.isnan(values[-1])]
        if len(rows_above) < 3 or not columns:
            return
        for values in columns:
            error = abs(values[-1] - np.nansum(values[rows_above]))
            if not error < 1e-3 * abs(values[-1]) or values[-1] in values[rows_above]:
                return
        has_unique_blank = any(
            mask[-1] and not mask[rows_above].any() for mask in self._blank_masks
        )
        self.confirmed[-1] = has_unique_blank and len(columns) > 1
        self.suspected[-1] |= has_unique_blank or len(columns) > 1

    @cached_property
    def _blank_masks(self) -> list[Array]:
        return [column.compute_blank_mask() for column in self.columns.values()]

    @cached_property
    def _numeric_columns(self) -> list[Array]:
        """The numeric columns with censored cells (<0.01) as NaN, as spreadsheets skip them."""
        arrays = []
        for column in self.typed_columns.values():
            if column.kind == "number":
                arrays.append(column.values.copy() if column.censored_cells else column.values)
                if column.censored_cells:
                    arrays[-1][[row for row, _ in column.censored_cells]] = np.nan
        return arrays

    @cached_property
    def _block_starts(self) -> Array:
        return np.append(0, np.flatnonzero(np.diff(self.line_numbers) > 1) + 1)

    def _match_row(self, row: int, kind: _SummaryKind, data_rows: Array) -> _SummaryMatch:
        """Return the best match over the blocks of data that `row` could summarize."""
        columns = [values for values in self._numeric_columns if not np.isnan(values[row])][
            :_MAX_PROBE_COLUMNS
        ]
        best = _SummaryMatch()
        for block in self._list_candidate_blocks(row, data_rows) if columns else ():
            matches = [_match_cell(values[row], values[block], kind) for values in columns]
            fractions, p_values, sum_flags = zip(*matches, strict=True)
            match = _SummaryMatch(
                float(np.mean(fractions)), float(np.prod(p_values)), any(sum_flags)
            )
            best = match if match.matched_fraction > best.matched_fraction else best
            if best.matched_fraction == 1:
                break
        return best

    def _list_candidate_blocks(self, row: int, data_rows: Array) -> list[Array]:
        """Return the run above `row`, the rows since a blank line, all above, and the run below."""
        end = int(np.searchsorted(data_rows, row))
        rows_above, rows_below = data_rows[:end], data_rows[end:]
        blocks = []
        if end:
            block_start = self._block_starts[
                np.searchsorted(self._block_starts, rows_above[-1], "right") - 1
            ]
            blocks = [
                rows_above[-_count_consecutive_rows(rows_above[::-1]) :],
                rows_above[np.searchsorted(rows_above, block_start) :],
                rows_above,
            ]
        if len(rows_below):
            blocks.append(rows_below[: _count_consecutive_rows(rows_below)])
        # Scanning all preceding rows for each mid-table summary would take quadratic time.
        blocks[1:] = [
            block for block in blocks[1:] if len(block) <= _MAX_BLOCK_ROWS or not len(rows_below)
        ]
        return [block for block in blocks if len(block) > 1]


def _count_consecutive_rows(rows: Array) -> int:
    """Return the length of the leading run of consecutive indices in `rows`."""
    return bisect_left(range(len(rows)), True, key=lambda i: abs(rows[i] - rows[0]) > i)


def _match_cell(value: float, block: Array, kind: _SummaryKind) -> _SummaryMatch:
    """Return whether `value` equals a statistic of `block` up to rounding, with a p-value."""
    block = block[~np.isnan(block)]
    if len(block) < 2:
        return _SummaryMatch()
    rounding_error = 0.5 * 10.0 ** int(Decimal(format_cell_value(float(value))).as_tuple().exponent)
    for statistic in kind.statistics:
        error = abs(value - statistic(block))
        if error <= max(rounding_error, 1e-3 * abs(value)):
            is_sum = statistic is np.sum and abs(value) > abs(block).max()
            # A value that occurs in `block`, such as a 3 among ratings, has a p-value of 1.
            scale = abs(value) if is_sum else 0 if value in block else np.ptp(block)
            return _SummaryMatch(
                1, min(1, 2 * max(error, rounding_error) / scale) if scale else 1, bool(is_sum)
            )
    return _SummaryMatch()


_COMMENT_PREFIXES = ("#", "//", "```")
_MAX_FOOTNOTE_ROWS = 10
# Values of `DroppedRows.reason`.
EMPTY_REASON, REPEATED_HEADER_REASON, TOTALS_REASON = "empty", "the header again", "totals"
SHORT_ROW_REASON = "fewer cells than the header has"


def find_non_data_rows(
    raw_cells: RawCells, column_map: Mapping[int, RawColumn]
) -> dict[str, Array]:
    """Return a row mask for each reason to drop rows."""
    columns = list(column_map.values())
    first_column = columns[0]
    others_blank = np.ones(len(raw_cells.line_numbers), bool)
    for column in columns[1:]:
        if others_blank.any():
            others_blank &= column.compute_blank_mask()
    empty_mask = (
        others_blank & first_column.compute_blank_mask() if others_blank.any() else others_blank
    )
    masks = {EMPTY_REASON: empty_mask}
    if isinstance(first_column, TextColumn) and len(columns) > 1:
        masks["a comment or a footnote"] = _find_comment_rows(
            first_column, others_blank & ~empty_mask, empty_mask
        )
    text_columns = [column for column in columns if isinstance(column, TextColumn)]
    names = [normalize_text(raw_cells.header[index]) for index in column_map]
    if len(text_columns) >= sum(map(bool, names)) > 1 and not all(
        map(is_number_or_date, filter(None, names))
    ):
        header_mask = ~empty_mask
        for column, name in zip(columns, names, strict=True):
            if isinstance(column, TextColumn) and header_mask.any():
                header_mask = header_mask & (column.texts == name)[column.codes]
        masks[REPEATED_HEADER_REASON] = header_mask | _find_repeated_units(
            raw_cells, column_map, header_mask
        )
    if raw_cells.layout.separator == "spaces":  # spaces cannot delimit an empty cell
        masks[SHORT_ROW_REASON] = columns[-1].compute_blank_mask()
    return masks


def _find_repeated_units(
    raw_cells: RawCells, columns: Mapping[int, RawColumn], header_mask: Array
) -> Array:
    """Return a mask of the units rows that follow repeated headers."""
    units_mask = np.zeros(len(header_mask), bool)
    units = [(columns[i], unit) for i, unit in enumerate(raw_cells.units) if unit and i in columns]
    for row in (np.flatnonzero(header_mask[:-1]) + 1).tolist() if units else ():
        units_mask[row] = all(column.get_text(row).strip("()[] ") == unit for column, unit in units)
    return units_mask


def _find_comment_rows(first_column: TextColumn, candidates: Array, empty_mask: Array) -> Array:
    """Return a mask of the single-cell rows that are comments or footnotes below the table."""
    comment_mask = np.zeros(len(candidates), bool)
    data_rows = np.flatnonzero(~candidates & ~empty_mask)
    if not len(data_rows):
        return comment_mask
    last_texts = [first_column.get_text(row) for row in data_rows[-20:].tolist()]
    data_texts = [text for text in last_texts if text]
    allows_comments = not any(text.startswith(_COMMENT_PREFIXES) for text in data_texts)
    is_value_column = 2 * sum(map(is_number_or_date, data_texts)) > len(data_texts)
    has_blank_separator = empty_mask[data_rows[-1] + 1 : data_rows[-1] + 2].any()
    max_word_count = max((len(text.split()) for text in data_texts), default=0)
    for row in np.flatnonzero(candidates).tolist():
        text = first_column.get_text(row)
        if text in DEFAULT_MISSING_MARKERS:
            continue
        in_footer = (
            data_rows[-1] < row
            and len(candidates) - row <= _MAX_FOOTNOTE_ROWS
            and not is_number_or_date(text)
        )
        is_prose = len(text.split()) > (1 if is_value_column else max_word_count + 1)
        comment_mask[row] = (allows_comments and text.startswith(_COMMENT_PREFIXES)) or (
            in_footer and (has_blank_separator or is_prose)
        )
    return comment_mask
