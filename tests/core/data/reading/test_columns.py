"""Tests of column type inference and cell parsing."""

import csv

import pandas as pd
import pytest

from regstudio.base.errors import StudioError
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table, row_parser


def parse_cells(cells, separator=";", other=None, **options):
    """Parse `cells` as column x and `other` (default: integers) as column n."""
    other = other or [7] * len(cells)
    rows = "".join(f'"{x}"{separator}"{n}"\n' for x, n in zip(cells, other, strict=True))
    return parse_table(f"x{separator}n\n{rows}".encode(), ReaderOptions(**options))


def get_x_values(table):
    return [None if pd.isna(value) else value for value in table.frame["x"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["79,99", "5,5"], [79.99, 5.5]),
        (["0,435", "1,234"], [0.435, 1.234]),
        (["1 040.0", "#N/A", "7.5"], [1040, None, 7.5]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["12,34,567.5", "1'000"], [1234567.5, 1000]),
        (["$1,200.50", "-$3", "($4.25)"], [1200.5, -3, -4.25]),
        (["12,5 %", "7 %"], [12.5, 7]),
        (["3 m2", "4.5 m2"], [3, 4.5]),
        (["−1.5", "2.5-", "+3", "'-0.866", "１２"], [-1.5, -2.5, 3, -0.866, 12]),
        (["1e-3", "1.5E+2", "2.5D0", ".5"], [0.001, 150, 2.5, 0.5]),
        (["1", "NA", "n/a", "-", "#DIV/0!", "?", ""], [1, *[None] * 6]),
    ],
)
def test_number_formats_are_parsed(cells, expected):
    table = parse_cells(cells)
    assert get_x_values(table) == expected
    assert not table.questions
    assert not table.bad_cells


@pytest.mark.parametrize(
    "invalid_cell", ["about 5", "inf", "1e999", "0,435", "3 lb", "1.2.3", "5%", "12abc"]
)
@pytest.mark.parametrize("index", [1, 300])
def test_invalid_cell_is_missing_and_reported(invalid_cell, index):
    cells = ["1.5", "2.25"] * 160
    cells[index] = invalid_cell
    table = parse_cells(cells)
    assert get_x_values(table).count(None) == 1
    assert [(c.line, c.column, c.text) for c in table.bad_cells] == [(index + 2, "x", invalid_cell)]


@pytest.mark.parametrize(
    ("first_cell", "last_cell", "expected"),
    [
        ("120", "007", "007"),
        ("120", "12345678901234567891", "12345678901234567891"),
        ("120", "9007199254740993", "9007199254740993"),
        ("1,5", "1.234", 1234),
        ("0,12345678901234567", "1.234", 1234),
        ("1.5", "0.000000000000000000012345", 1.2345e-20),
    ],
)
def test_cell_in_later_block_is_parsed_like_first_block(
    first_cell, last_cell, expected, monkeypatch
):
    monkeypatch.setattr(row_parser, "_BLOCK_BYTES", 1000)
    assert get_x_values(parse_cells([first_cell] * 400 + [last_cell]))[-1] == expected


def test_numbers_are_parsed_exactly(reference):
    for path in (reference / "nist").glob("*.csv"):
        _, *rows = csv.reader(path.read_text().splitlines())
        assert parse_table(path).frame.to_numpy().tolist() == [
            list(map(float, row)) for row in rows
        ]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234", "12.500"], ";", [1.234, 1234]),
        (["1,234", "12"], ",", [1234, 1.234]),
        (["1.234"] * 30 + ["1,5"], ",", [1.234, 1234]),
        (
            ["01/02/2024", "03/04/2024"],
            ",",
            [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")],
        ),
    ],
)
def test_ambiguous_column_raises_only_when_required(cells, separator, expected):
    table = parse_cells(cells, separator)
    table.require_unambiguous(["n"])
    with pytest.raises(StudioError, match=f"“{cells[0]}” on line 2") as error_info:
        table.require_unambiguous(["n", "x"])
    resolved_tables = [
        parse_cells(cells, separator, **fix.changes) for fix in error_info.value.fixes
    ]
    assert [get_x_values(table)[0] for table in resolved_tables] == expected
    assert not any(table.questions for table in resolved_tables)


@pytest.mark.parametrize(
    ("cell", "separator", "other", "expected"),
    [
        ("1.234", ",", "7", 1.234),
        ("1.234", ";", "2,5", 1234),
        ("1.234", ";", "2.5", 1.234),
        ("1,234", "\t", "2.5", 1234),
        ("01/02/2024", ",", "25/02/2024", pd.Timestamp("2024-02-01")),
        ("01/02/2024", ",", "02/25/2024", pd.Timestamp("2024-01-02")),
    ],
)
def test_other_column_resolves_ambiguous_format(cell, separator, other, expected):
    table = parse_cells([cell], separator, [other])
    assert (get_x_values(table), table.questions) == ([expected], {})


def test_list_in_other_column_does_not_imply_thousands_separator():
    assert list(parse_cells(["1.234", "2.500"], ",", ["1,2", "3,4"]).questions) == ["x"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T08:05:09.25Z", "2024-01-31 08:05:09.25"),
        ("2024-01-31 08:05+02:00", "2024-01-31 06:05"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1/31/24 1:05:00 pm", "2024-01-31 13:05"),
        ("31.1.2024", "2024-01-31"),
        ("31-Jan-99", "1999-01-31"),
        ("31JAN2024", "2024-01-31"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("3. März 2024", "2024-03-03"),
        ("2024-03", "2024-03-01"),
    ],
)
def test_date_formats_are_parsed(cell, expected):
    table = parse_cells([cell])
    assert (get_x_values(table), table.questions) == ([pd.Timestamp(expected)], {})


def test_dates_sort_chronologically_and_invalid_date_is_reported():
    table = parse_cells(["02/03/2024", "25/01/2024", "30/02/2024", "01/12/2023"])
    assert table.frame["x"].dropna().sort_values().index.tolist() == [5, 3, 2]
    assert [cell.text for cell in table.bad_cells] == ["30/02/2024"]


def test_serial_and_compact_numbers_are_parsed_as_dates():
    day = pd.Timestamp("2024-01-31")
    assert get_x_values(parse_cells(["45322", "20240131"], kinds={"x": "date"})) == [day, day]
    assert parse_table(b"Start date,cost\n45322,45322\n").frame.iloc[0].tolist() == [day, 45322]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120", "033"],
        ["NA", "EU", "None"],
        ["None", "Mild", "Severe"],
        ["-", "+", "-"],
        ["1st", "2nd", "3rd"],
        ["1 kg", "500 g", "2 lb"],
        ["2", "4", "more"] * 30,
        ["true", "false"],
        ["1.2.10", "1.3.11"],
    ],
)
def test_category_labels_are_preserved(cells):
    table = parse_cells(cells)
    assert (table.kinds["x"], get_x_values(table)) == ("category", cells)


def test_na_marker_is_inferred_from_numeric_columns_and_can_be_overridden():
    sexes, other = ["male", "NA", "female"], ["1", "2", "NA"]
    table = parse_cells(sexes, other=other)
    assert get_x_values(table) == ["male", None, "female"]
    assert table.layout.columns["x"].missing == ("NA",)
    assert get_x_values(parse_cells(sexes, other=other, **table.notes[0].fixes[0].changes)) == sexes
    assert get_x_values(parse_cells(["DE", "NA", "FR"], other=other)) == ["DE", "NA", "FR"]


def test_missing_markers_apply_globally_or_per_column():
    table = parse_cells(["-999.0", "1.5"], other=["-999", "2"], missing=("-999",))
    assert table.frame.isna().sum().tolist() == [1, 1]
    table = parse_cells(["0", "1.5"], other=["0", "2"], missing_in={"x": "0"})
    assert table.frame.isna().sum().tolist() == [1, 0]


def test_censored_high_cardinality_column_is_numeric():
    cells = [f"{i / 7:.2f}" if i % 4 else "<0.01" for i in range(1, 100)]
    assert parse_cells(cells).kinds["x"] == "number"


def test_sentences_are_detected_as_text():
    assert parse_cells([f"pump {i} leaks again" for i in range(30)]).kinds["x"] == "text"


@pytest.mark.parametrize("kind", ["category", "text", "ignored"])
def test_kind_override_preserves_cell_text(kind):
    table = parse_cells(["1.50", "2", "1e3"], kinds={"x": kind})
    assert get_x_values(table) == ["1.50", "2", "1e3"]
    assert table.frame["x"].dtype == ("category" if kind == "category" else "str")
