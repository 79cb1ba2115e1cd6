"""Laboratory sheets with headings, summaries and remarks parse like the clean table."""

import csv
import io
import statistics

import numpy as np
import pytest

import regstudio
from regstudio import StudioError, read_table

HEADER = ["specimen", "batch", "cement", "strength"]
RNG = np.random.default_rng(0)
BATCHES = [
    [
        [f"{batch}{n}", batch, int(RNG.integers(250, 500)), round(RNG.uniform(20, 70), 1)]
        for n in range(1, 6)
    ]
    for batch in "ABCD"
]
ROWS = [row for batch in BATCHES for row in batch]


def encode_csv(rows, separator=","):
    """Return `rows` as CSV bytes, with decimal commas if `separator` is a semicolon."""
    writer = csv.writer(file := io.StringIO(), delimiter=separator)
    decimal_mark = "," if separator == ";" else "."
    for row in rows:
        writer.writerow(
            str(c).replace(".", decimal_mark) if isinstance(c, float) else c for c in row
        )
    return file.getvalue().encode()


def encode_xlsx(**sheets):
    """Return an XLSX file with one sheet of rows per keyword."""
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def get_used_rows(table):
    """Return the header and rows of the columns of `table` that are not ignored."""
    frame = table.frame[[name for name, kind in table.kinds.items() if kind != "ignored"]]
    return [list(frame), *frame.to_numpy().tolist()]


def aggregate_column(statistic, rows, column_index):
    return round(float(statistic([row[column_index] for row in rows])), 2)


def aggregate_both(statistic, rows):
    """Return `statistic` of the cement and strength columns."""
    return [aggregate_column(statistic, rows, 2), aggregate_column(statistic, rows, 3)]


def insert_summaries(make_summary):
    """Return the data rows with `make_summary(batch)` inserted after each batch."""
    return [row for batch in BATCHES for row in [*batch, *make_summary(batch)]]


@pytest.mark.parametrize(
    "heading_rows",
    [
        [["Sample", "Origin", "Mix", "Result"], HEADER],
        [["Sample", "Sample", "Measured", "Measured"], HEADER],
        [["Trial"], [], ["Sample", "Origin", "Mix", "Result"], HEADER, ["", "", "kg", "MPa"]],
        [["Sample", "Origin", "7 days", "28 days"], HEADER],
        [["Sample", "Origin", 2025, 2026], HEADER],
        [HEADER, ["", "", "scoops", "furlongs"]],
        [HEADER, ["Mark on the cube", "Day of the pour", "Binder in the mix", "Load at the end"]],
    ],
)
def test_header_is_detected_among_heading_rows(heading_rows):
    assert get_used_rows(read_table(encode_csv([*heading_rows, *ROWS]))) == [HEADER, *ROWS]


@pytest.mark.parametrize("names", [["id", "batch", "7 d", "28 d"], ["id", "batch", "2025", "2026"]])
def test_numeric_column_names_are_detected_below_group_row(names):
    rows = [["Sample", "Sample", "Strength", "Strength"], names, *ROWS]
    assert get_used_rows(read_table(encode_csv(rows))) == [names, *ROWS]


def test_group_row_is_skipped_with_single_numeric_column():
    rows = [[row[0], row[1], row[3]] for row in [HEADER, *ROWS]]
    assert get_used_rows(read_table(encode_csv([["Sample", "Origin", "Result"], *rows]))) == rows


def test_fix_selects_group_row_as_header():
    data = encode_csv([groups := ["Sample", "Origin", "Mix", "Result"], HEADER, *ROWS])
    fix = read_table(data).notes[0].fixes[0]
    assert get_used_rows(read_table(data, **fix.changes)) == [groups, *ROWS]


mean, stdev = statistics.mean, statistics.stdev
SUMMARIES = {
    "subtotals": insert_summaries(lambda b: [["Subtotal", "", *aggregate_both(sum, b)]]),
    "Excel's own": [
        *insert_summaries(lambda b: [["", f"{b[0][1]} Total", *aggregate_both(sum, b)]]),
        ["Grand Total", "", *aggregate_both(sum, ROWS)],
    ],
    "full rows": insert_summaries(lambda b: [["Mittelwert", b[0][1], *aggregate_both(mean, b)]]),
    "one number": insert_summaries(
        lambda b: [[f"Average {b[0][1]}", "", "", aggregate_column(mean, b, 3)], []]
    ),
    "label among numbers": insert_summaries(
        lambda b: [["", "", "Mean:", aggregate_column(mean, b, 3)]]
    ),
    "stale": insert_summaries(lambda b: [["Mean", "", "", 44.4]]),
    "with spread": insert_summaries(
        lambda b: [
            ["Mean", "", *aggregate_both(mean, b)],
            ["SD", "", *aggregate_both(stdev, b)],
            ["CV", "", 9, 8],
        ]
    ),
    "no label": insert_summaries(lambda b: [["", "", "", aggregate_column(mean, b, 3)]]),
    "above the rows": [
        r for b in BATCHES for r in [["Total", b[0][1], *aggregate_both(sum, b)], *b]
    ],
    "at the foot": [
        *ROWS,
        [],
        ["Min", "", *aggregate_both(min, ROWS)],
        ["Max", "", *aggregate_both(max, ROWS)],
    ],
    "stacked": [
        ["", "", "kg", "MPa"],
        *insert_summaries(lambda b: [HEADER, ["", "", "kg", "MPa"]]),
    ],
}


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("layout_name", SUMMARIES)
def test_summary_rows_are_dropped(layout_name, separator):
    assert get_used_rows(read_table(encode_csv([HEADER, *SUMMARIES[layout_name]], separator))) == [
        HEADER,
        *ROWS,
    ]


@pytest.mark.parametrize(
    "categories", [["Poor", "Average", "Good"], ["Partial", "Total"], ["NY", "SD", "CA", "Max"]]
)
def test_category_named_like_statistic_is_not_dropped(categories):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = [[rng.choice(categories), int(rng.integers(1, 6))] for _ in range(40)]
        assert get_used_rows(read_table(encode_csv([["level", "score"], *rows])))[1:] == rows


def test_center_points_of_designed_experiment_are_not_dropped():
    design = [("Low", 100), ("Average", 150), ("High", 200)] * 6
    rows = [[*run, row[3]] for run, row in zip(design, ROWS, strict=False)]
    assert get_used_rows(read_table(encode_csv([["setting", "heat", "y"], *rows])))[1:] == rows


def append_remarks(rows):
    """Return `rows` with extra cells appended to three of every five."""
    remarks = [[], ["cracked, see log"], [], ["", "retest"], ["", "", 3]]
    return [[*row, *remarks[i % 5]] for i, row in enumerate(rows)]


@pytest.mark.parametrize("column_order", [[0, 1, 2, 3], [0, 2, 3, 1]])
def test_remarks_beside_table_are_ignored(column_order):
    names, *rows = ([row[i] for i in column_order] for row in [HEADER, *ROWS])
    data = encode_csv([names, *append_remarks(rows), ["", "", "", "", "checked"]])
    assert get_used_rows(read_table(data)) == [names, *rows]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,note\n1,2,ok\n1,5,2,good\n2,5,3,fine\n",
        "name,x\nAnn,1\nLee, Bo,2\nWu, Al,3\n",
        "x,y\n1,2\n3,n.d.\n4,4\n1,5,n.d.\n2,5,n.d.\n",
        "x,grade\n1,2.5,a\n2,3.5,b\n",
    ],
)
def test_possibly_misaligned_rows_raise(text):
    with pytest.raises(StudioError, match="out of step"):
        read_table(text.encode())


@pytest.mark.parametrize("censored_fraction", [0.2, 0.7])
def test_censored_value_is_parsed_as_its_limit(censored_fraction):
    values = [0.01 if i < 60 * censored_fraction else i / 100 for i in range(60)]
    data = encode_csv([["cl"], *(["<0.01" if value == 0.01 else value] for value in values)])
    table = read_table(data)
    assert table.frame["cl"].tolist() == values
    missing = read_table(data, **table.notes[0].fixes[0].changes).frame["cl"].isna()
    assert missing.tolist() == [value == 0.01 for value in values]


def test_range_labels_are_parsed_as_categories():
    assert read_table(b"age\n<5\n>5\n<5\n>5\n").frame["age"].tolist() == ["<5", ">5"] * 2


def test_workbook_and_clean_table_produce_same_model_and_predictions():
    heading_rows = [["Mortar trial"], [], ["Sample", "Origin", "Mix", "Result"], HEADER]
    planned_rows = [
        ["batch", "cement"],
        ["A", 300],
        ["B", 400, "ask first"],
        ["B", "<400", "or less"],
    ]
    data = encode_xlsx(
        Notes=[["Operator", "Lab 2"], ["Standard", "EN 196-1"], ["Revision", 3]],
        Results=[*heading_rows, *append_remarks(SUMMARIES["with spread"])],
        Planned=planned_rows,
    )
    clean_model = regstudio.train(encode_csv([HEADER, *ROWS]), "strength", "ridge").model
    assert regstudio.train(data, "strength", "ridge").model.id == clean_model.id

    expected = clean_model.predict(b"batch,cement\nA,300\nB,400\nB,400\n")["prediction"].tolist()
    predictions = clean_model.answer(encode_csv(planned_rows))
    assert predictions.results["prediction"].tolist() == expected
    assert "is read as its limit" in predictions.results["reason"].iloc[2]
    assert b"\nB,400,ask first," in predictions.csv()
    with pytest.raises(StudioError, match="The sheet “Other”") as error_info:
        clean_model.predict(book := encode_xlsx(Other=[["x", "y"], [1, 2]], Planned=planned_rows))
    actual = clean_model.predict(book, **error_info.value.fixes[-1].changes)
    assert actual["prediction"].tolist() == expected


def test_report_includes_units_from_sheet():
    run = regstudio.train(
        encode_csv([HEADER, ["", "", "kg/m³", "MPa"], *ROWS]), "strength", "ridge"
    )
    report = run.model.report().decode()
    assert "kg/m³" in report
    assert "MPa" in report
