"""Column type inference and cell parsing.

All columns are analyzed before any is parsed, because an unambiguous decimal mark or date order in
one column resolves the ambiguous columns of the same file.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import format_cell_value, to_object_array
from regstudio.data.options import ColumnKind, DateOrder, ReaderOptions
from regstudio.data.reading import categories, dates, formats, missing_markers, numbers
from regstudio.data.reading.cells import Array, RawColumn, TextColumn, join_texts
from regstudio.data.reading.numeric_markers import mask_numeric_markers
from regstudio.data.table import ColumnFormat, FileLayout


@dataclass(frozen=True)
class TypedColumn:
    """A parsed column: its kind, values, format and diagnostics."""

    kind: ColumnKind
    values: Any  # a NumPy or pandas array
    format: ColumnFormat
    bad_cells: tuple[tuple[int, str], ...] = ()  # the row and the text of each unreadable cell
    ambiguity: Note | None = None
    note: Note | None = None
    censored_cells: tuple[tuple[int, str], ...] = ()  # (row, text) of each cell such as <0.01


def build_kind_fix(name: str, kind: ColumnKind) -> Fix:
    kind_label = "a category" if kind == "category" else f"{kind}s"
    return Fix(f"Read “{name}” as {kind_label}", {"kinds": {name: kind}})


def _compute_missing_mask(texts: Array, markers: frozenset[str] | set[str]) -> Array:
    return np.fromiter((not text or text in markers for text in texts), bool, len(texts))


class ColumnParser:
    """Type inference and parsing for a text column. Arrays have one item per distinct cell."""

    def __init__(
        self,
        name: str,
        cells: TextColumn,
        kind: ColumnKind | None,
        options: ReaderOptions,
        evidence: formats.FormatEvidence,
    ) -> None:
        self.name, self.cells, self.options = name, cells, options
        self.missing_mask = _compute_missing_mask(
            cells.texts, missing_markers.get_value_markers(name, options)
        )
        self.counts = np.where(self.missing_mask, 0, cells.counts)
        self.native_numbers = (
            np.full(len(self.counts), np.nan)
            if cells.native_numbers is None
            else cells.native_numbers
        )
        self.note: Note | None = None
        self.is_kind_declared = kind is not None
        self.kind = kind or self._guess_kind()
        if self.kind == "number":
            self._analyze_numbers()
        if self.kind == "date":
            self._analyze_dates()
        if self.kind in ("number", "date"):
            evidence.missing_markers.update(cells.texts[self.missing_mask])
        if self.kind == "number" and (
            mark := options.decimal.get(name, self.number_profile.decimal_mark)
        ):
            evidence.decimal_marks.add(mark)
        if self.kind == "date" and (order := self._infer_date_order()):
            evidence.date_orders.add(order)

    def _infer_date_order(self) -> DateOrder | None:
        """Return the date order that this column implies for the file, or None."""
        if len(self.candidate_orders) > 1 or None in self.dates_by_order:
            return None
        # 01/01/2024 is the same date in both orders, so it is no evidence for other columns.
        is_symmetric = np.array_equal(
            self.dates_by_order["dmy"], self.dates_by_order["mdy"], equal_nan=True
        )
        return None if is_symmetric else self.candidate_orders[0]

    def _guess_kind(self) -> ColumnKind:
        """Guess the kind from a sample of rows, so that text columns skip full number parsing."""
        codes = self.cells.codes[~self.missing_mask[self.cells.codes]]
        indices, counts = np.unique(codes[:: len(codes) // 100 + 1], return_counts=True)
        sample, half_count = self.cells.texts[indices], counts.sum() / 2
        if counts[[dates.is_date_like(text) for text in sample]].sum() > half_count:
            return "date"
        if (
            counts[
                [
                    numbers.detect_number_format(text) is not None
                    for text in self._strip_limit_signs(sample)
                ]
            ].sum()
            >= half_count
        ):
            return "number"
        return self._infer_text_kind()

    def _strip_limit_signs(self, texts: Array) -> Array:
        """Convert <0.01 to 0.01 among many numbers; "<5" and ">5" alone are categories."""
        joined = join_texts(texts)
        if not any(sign in joined for sign in numbers.LIMIT_SIGNS):
            return texts
        numeric_texts = filter(numbers.detect_number_format, self.cells.texts[:1000])
        if not self.is_kind_declared and not any(islice(numeric_texts, 10, None)):
            return texts
        return to_object_array([numbers.strip_limit_sign(text) for text in texts])

    def _infer_text_kind(self) -> ColumnKind:
        is_text = categories.is_free_text(self.cells.texts[~self.missing_mask], self.counts.sum())
        return "text" if is_text else "category"

    def _analyze_numbers(self) -> None:
        """Profile the number formats, and fall back to a text kind if the cells do not fit."""
        text_counts = np.where(np.isnan(self.native_numbers), self.counts, 0)
        stripped_texts = self._strip_limit_signs(self.cells.texts)
        self.censored_mask = stripped_texts != self.cells.texts
        self.number_profile = numbers.profile_numbers(stripped_texts, text_counts)
        if self.is_kind_declared or self.name in self.options.decimal:
            return
        readable = ~np.isnan(self.native_numbers)
        for _, indices in self.number_profile.format_groups:
            readable[indices] = True
        if self.number_profile.has_identifier_codes:
            self.kind = "category"
            text = f"“{self.name}” holds codes whose digits all matter, so it is a category."
            self.note = Note(text, fixes=(build_kind_fix(self.name, "number"),), column=self.name)
        else:
            self._confirm_kind(readable)

    def _analyze_dates(self) -> None:
        """Find the candidate date orders, and fall back to a text kind if the cells do not fit."""
        self.dates_by_order = dates.parse_dates_by_order(self.cells.texts)
        self.candidate_orders: list[DateOrder | None]
        if None not in self.dates_by_order and self.name in self.options.date_order:
            self.candidate_orders = [self.options.date_order[self.name]]
            return
        self.candidate_orders = formats.find_candidate_orders(
            self.dates_by_order, self.cells.texts, self.counts
        )
        if not self.is_kind_declared:
            self._confirm_kind(~np.isnat(self.dates_by_order[self.candidate_orders[0]]))

    def _confirm_kind(self, readable: Array) -> None:
        """Switch to a text kind if many cells are unreadable or resemble 2, 3, 4 and "more"."""
        valid, invalid = (self.counts[(self.counts > 0) & mask] for mask in (readable, ~readable))
        error_rate = invalid.sum() / max(1, self.counts.sum())
        is_tolerable = error_rate <= 0.1 or (invalid.sum() <= 2 and error_rate < 0.34)
        # Measurements with a text placeholder, such as "not tested".
        has_placeholder = len(invalid) <= 3 and len(valid) > 20
        is_categorical = len(valid) <= 10 and error_rate > 0.02 and invalid.max() > 2
        if (is_tolerable or has_placeholder) and not is_categorical:
            return
        fix, guessed_kind = build_kind_fix(self.name, self.kind), self.kind
        self.kind = self._infer_text_kind()
        if error_rate < 0.5:
            example = self.cells.texts[np.where(readable, 0, self.counts).argmax()]
            text = (
                f"“{self.name}” is read as {self.kind}, not as {guessed_kind}s, because "
                f"{error_rate:.0%} of its cells are like “{example}”."
            )
            self.note = Note(text, "warning", fixes=(fix,), column=self.name)

    def parse_column(
        self, evidence: formats.FormatEvidence, lines: Array, known_categories: Sequence[str]
    ) -> TypedColumn:
        """Parse the cells as `self.kind`, resolving ambiguous formats with `evidence`."""
        if self.kind == "number":
            return self._parse_numbers(evidence, lines)
        if self.kind == "date":
            return self._parse_dates(evidence, lines)
        return self._parse_texts(evidence, known_categories)

    def _parse_numbers(self, evidence: formats.FormatEvidence, lines: Array) -> TypedColumn:
        """Return the column as numbers, with a note if its decimal mark is ambiguous."""
        profile, ambiguity = self.number_profile, None
        mark = self.options.decimal.get(self.name)
        if mark is None:
            mark, is_resolved = formats.select_decimal_mark(profile, evidence)
            if not is_resolved:
                ambiguity = formats.describe_mark_ambiguity(self.name, profile, self.cells, lines)
        values = np.where(
            np.isnan(self.native_numbers), profile.parse_values(mark), self.native_numbers
        )
        unreadable = ~np.isfinite(values) & ~self.missing_mask
        values[unreadable | self.missing_mask] = np.nan
        values, markers = mask_numeric_markers(
            values, missing_markers.get_user_markers(self.name, self.options)
        )
        format_mark = mark if profile.unambiguous_counts or profile.ambiguous_counts else None
        format = ColumnFormat(
            format_mark,
            None,
            profile.unit or None,
            self._collect_markers(self.missing_mask, markers),
        )
        bad_cells, censored_cells = (
            self._list_cells(unreadable),
            self._list_cells(self.censored_mask & ~np.isnan(values)),
        )
        return TypedColumn(
            "number",
            values[self.cells.codes],
            format,
            bad_cells,
            ambiguity,
            censored_cells=censored_cells,
        )

    def _parse_dates(self, evidence: formats.FormatEvidence, lines: Array) -> TypedColumn:
        """Return the column as dates, with a note if its date order is ambiguous."""
        order, is_resolved = formats.select_date_order(self.candidate_orders, evidence)
        ambiguity = None
        if not is_resolved:
            candidates = {order: self.dates_by_order[order] for order in self.candidate_orders}
            ambiguity = formats.describe_order_ambiguity(self.name, candidates, self.cells, lines)
        values = np.where(self.missing_mask, dates.NOT_A_DATE, self.dates_by_order[order])
        unparsed = np.isnat(values) & ~self.missing_mask
        if unparsed.any():
            profile = numbers.profile_numbers(self.cells.texts[unparsed], self.counts[unparsed])
            if not profile.unit:
                values[unparsed] = dates.convert_numbers_to_dates(
                    profile.parse_values(profile.decimal_mark or "point")
                )
        bad_cells = self._list_cells(np.isnat(values) & ~self.missing_mask)
        format = ColumnFormat(date_order=order, missing=self._collect_markers(self.missing_mask))
        return TypedColumn("date", values[self.cells.codes], format, bad_cells, ambiguity)

    def _parse_texts(
        self, evidence: formats.FormatEvidence, known_categories: Sequence[str]
    ) -> TypedColumn:
        """Return the column as categories or free text."""
        texts, codes = self.cells.texts, self.cells.codes
        markers = set(missing_markers.get_user_markers(self.name, self.options))
        if self.name not in self.options.missing_in and self.missing_mask.any():
            default_markers = (
                missing_markers.DEFAULT_MISSING_MARKERS
                if known_categories
                else missing_markers.infer_text_markers(texts, evidence.missing_markers)
            )
            markers |= default_markers - set(known_categories)
        missing_mask = _compute_missing_mask(texts, markers)
        format = ColumnFormat(missing=self._collect_markers(missing_mask))
        note = None
        if self.kind == "category" and known_categories:
            values = categories.build_categorical(texts, missing_mask, codes, known_categories)
        elif self.kind == "category":
            if spellings := categories.find_canonical_spellings(
                texts[~missing_mask], self.cells.counts[~missing_mask]
            ):
                texts = to_object_array([spellings.get(text, text) for text in texts])
                note = categories.build_respelling_note(self.name, spellings)
            values = categories.build_categorical(texts, missing_mask, codes, known_categories)
            note = categories.check_similar_categories(self.name, values) or note
        else:
            values = pd.array(np.where(missing_mask, np.nan, texts)[codes], dtype="str")
        return TypedColumn(
            self.kind, values, format, note=self.note or note or self._build_marker_note(format)
        )

    def _build_marker_note(self, format: ColumnFormat) -> Note | None:
        """Return a note that says whether "NA" was read as a category or as missing."""
        if self.kind != "category" or self.name in self.options.missing_in:
            return None
        if "NA" in self.options.missing or "NA" not in self.cells.texts[self.missing_mask]:
            return None
        meaning, alternative = ("missing", "a category")[:: 1 if "NA" in format.missing else -1]
        toggled_markers = "|".join(sorted({*format.missing} ^ {"NA"}))
        fix = Fix(f"Read “NA” as {alternative}", {"missing_in": {self.name: toggled_markers}})
        return Note(f"In “{self.name}”, “NA” is read as {meaning}.", fixes=(fix,), column=self.name)

    def _collect_markers(self, missing_mask: Array, extra: Sequence[str] = ()) -> tuple[str, ...]:
        return tuple(sorted({*self.cells.texts[missing_mask], *extra} - {""}))

    def _list_cells(self, mask: Array) -> tuple[tuple[int, str], ...]:
        """Return (row, text) for each row whose distinct cell is selected by `mask`."""
        rows = np.flatnonzero(mask[self.cells.codes])
        return tuple(zip(rows.tolist(), self.cells.texts[self.cells.codes[rows]], strict=True))


_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?:date(?:time)?|datum|fecha|timestamp|when)(?![a-z]))|[a-z]Date$"
)


def parse_columns(
    columns: Mapping[str, RawColumn],
    lines: Array,
    layout: FileLayout,
    options: ReaderOptions,
    kinds: Mapping[str, ColumnKind],
    known_categories: Mapping[str, Sequence[str]],
) -> dict[str, TypedColumn]:
    """Parse every column, inferring the kinds that `kinds` does not declare."""
    evidence = formats.FormatEvidence(layout)
    analyses = {
        name: _analyze_column(name, column, kinds.get(name), options, evidence)
        for name, column in columns.items()
    }
    typed_columns = {
        name: analysis
        if isinstance(analysis, TypedColumn)
        else analysis.parse_column(evidence, lines, known_categories.get(name, ()))
        for name, analysis in analyses.items()
    }
    return {
        name: c if name in kinds else _convert_serial_dates(name, c)
        for name, c in typed_columns.items()
    }


def _convert_serial_dates(name: str, column: TypedColumn) -> TypedColumn:
    """Convert a column with a date-like name and spreadsheet serial days (45322) to dates."""
    if column.kind != "number" or column.ambiguity or not _DATE_NAME.search(name):
        return column
    days = dates.convert_numbers_to_dates(column.values)
    present = ~np.isnan(column.values)
    is_recent = (days >= np.datetime64("1970")) & (days < np.datetime64("2070"))
    if not present.any() or not (is_recent & (column.values > 10_000))[present].all():
        return column
    first_row = present.argmax()
    text = (
        f"“{name}” is read as dates: {format_cell_value(column.values[first_row])} is "
        f"{format_cell_value(days[first_row].item())}."
    )
    note = Note(text, fixes=(build_kind_fix(name, "number"),), column=name)
    return TypedColumn(
        "date", days, ColumnFormat(missing=column.format.missing), column.bad_cells, note=note
    )


def _analyze_column(
    name: str,
    column: RawColumn,
    kind: ColumnKind | None,
    options: ReaderOptions,
    evidence: formats.FormatEvidence,
) -> TypedColumn | ColumnParser:
    """Return a TypedColumn if `column` needs no parsing, otherwise its ColumnParser."""
    if isinstance(column, TextColumn):
        return ColumnParser(name, column, kind, options, evidence)
    values = column.array
    if values.dtype.kind == "M" and kind in (None, "date"):
        return TypedColumn("date", values, ColumnFormat())
    if values.dtype.kind == "M" or kind not in (None, "number") or np.isinf(values).any():
        return ColumnParser(name, column.to_text_column(), kind, options, evidence)
    evidence.decimal_marks.update([column.decimal_mark] if column.decimal_mark else [])
    evidence.missing_markers.update(column.missing_markers)
    values, markers = mask_numeric_markers(values, missing_markers.get_user_markers(name, options))
    return TypedColumn(
        "number",
        values,
        ColumnFormat(column.decimal_mark, missing=(*column.missing_markers, *markers)),
    )
