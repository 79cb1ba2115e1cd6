"""Selection of a column's decimal mark and date order, with notes for ambiguous columns."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from regstudio.base.formatting import format_list
from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import format_cell_value
from regstudio.data.options import DECIMAL_MARKS, DateOrder, DecimalMark
from regstudio.data.reading.cells import Array, TextColumn
from regstudio.data.reading.numbers import NumberProfile
from regstudio.data.table import FileLayout

_ORDER_LABELS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}


@dataclass
class FormatEvidence:
    """The formats observed in the unambiguous columns of a file."""

    layout: FileLayout
    decimal_marks: set[DecimalMark] = field(default_factory=set)
    date_orders: set[DateOrder] = field(default_factory=set)
    missing_markers: set[str] = field(default_factory=set)


def select_decimal_mark(
    profile: NumberProfile, evidence: FormatEvidence
) -> tuple[DecimalMark, bool]:
    """Return the most likely decimal mark and whether it is unambiguous."""
    file_mark: DecimalMark | None = (
        next(iter(evidence.decimal_marks)) if len(evidence.decimal_marks) == 1 else None
    )
    column_mark = profile.decimal_mark
    if column_mark:
        # One mistyped 1,5 must not turn a column of 1.234 into thousands.
        other_mark: DecimalMark = "comma" if column_mark == "point" else "point"
        ratio = profile.ambiguous_counts[other_mark] / profile.unambiguous_counts[column_mark]
        return column_mark, ratio <= (1 if other_mark in evidence.decimal_marks else 10)
    if not profile.ambiguous_counts:
        return file_mark or "point", not profile.unambiguous_counts or file_mark is not None
    # In these formats 1.234 is an ordinary decimal, unless another column has a decimal comma.
    is_exported = (
        evidence.layout.separator in ("comma", "spaces") or evidence.layout.format == "frame"
    )
    if is_exported and not profile.ambiguous_counts["comma"] and not profile.unambiguous_counts:
        return "point", file_mark != "comma"
    if file_mark:
        return file_mark, True
    return profile.ambiguous_counts.most_common(1)[0][0], False


def find_candidate_orders(
    dates_by_order: dict[DateOrder | None, Array], texts: Array, counts: Array
) -> list[DateOrder | None]:
    """Return the orders that parse the most cells, omitting those equivalent to the first."""
    scores = {order: counts[~np.isnat(dates)].sum() for order, dates in dates_by_order.items()}
    best = [order for order in dates_by_order if scores[order] == max(scores.values())]
    # 31/01/24 is hardly ever 2031, but 24-01-31 is often 2024.
    if len(best) > 1 and "ymd" in best and not any(text[2:3] == "-" for text in texts[:50]):
        best.remove("ymd")
    first_dates = dates_by_order[best[0]]
    return best[:1] + [
        o for o in best[1:] if not np.array_equal(dates_by_order[o], first_dates, True)
    ]


def select_date_order(
    orders: Collection[DateOrder | None], evidence: FormatEvidence
) -> tuple[DateOrder | None, bool]:
    """Return the most likely date order and whether it is unambiguous."""
    if (
        len(evidence.date_orders) == 1
        and (file_order := next(iter(evidence.date_orders))) in orders
    ):
        return file_order, True
    return next(iter(orders)), len(orders) == 1


def describe_mark_ambiguity(
    name: str, profile: NumberProfile, cells: TextColumn, lines: Array
) -> Note:
    """Return a critical note with an example cell and one fix per decimal mark."""
    values_by_mark = {mark: profile.parse_values(mark) for mark in DECIMAL_MARKS}
    row = _find_ambiguous_row(list(values_by_mark.values()), cells)
    examples = {mark: values[cells.codes[row]] for mark, values in values_by_mark.items()}
    meanings = {
        m: "unreadable" if np.isnan(v) else format_cell_value(v) for m, v in examples.items()
    }
    fixes = (Fix(f"Decimal {m} ({v})", {"decimal": {name: m}}) for m, v in meanings.items())
    text = _format_alternatives(name, cells, lines, row, meanings.values())
    return Note(text, "critical", "Say which decimal mark the column has.", tuple(fixes), name)


def describe_order_ambiguity(
    name: str, dates_by_order: dict[DateOrder | None, Array], cells: TextColumn, lines: Array
) -> Note:
    """Return a critical note with an example cell and one fix per date order."""
    row = _find_ambiguous_row(list(dates_by_order.values()), cells)
    days = {o: dates[cells.codes[row]].item() for o, dates in dates_by_order.items() if o}
    meanings = {o: f"{day.day} {day:%B %Y}" if day else "unreadable" for o, day in days.items()}
    fixes = (
        Fix(f"{_ORDER_LABELS[o]} ({day})", {"date_order": {name: o}}) for o, day in meanings.items()
    )
    text = _format_alternatives(name, cells, lines, row, meanings.values())
    return Note(text, "critical", "Say which date order the column has.", tuple(fixes), name)


def _find_ambiguous_row(candidate_values: list[Array], cells: TextColumn) -> int:
    """Return a row where the first two candidates differ, preferably one valid under both."""
    first, second = candidate_values[:2]
    score = (first != second) * (2 - np.isnan(first).astype(int) - np.isnan(second))
    return int(score[cells.codes].argmax())


def _format_alternatives(
    name: str, cells: TextColumn, lines: Array, row: int, meanings: Collection[str]
) -> str:
    alternatives = format_list(meanings).replace(" and ", " or ")
    return f"In “{name}”, “{cells.get_text(row)}” on line {lines[row]} could be {alternatives}."
