"""Tests of file format, header and non-data row detection."""

import gzip

import pandas as pd
import pytest

from regstudio.base.errors import StudioError
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table

HEADER, ROWS = "site,load,n\n", "Köln,1.5,3\nOslo,-2.25,4\nKöln,30.5,9\n"
CLEAN_CSV = HEADER + ROWS


def parse_text(text, **options):
    return parse_table(text.encode(), ReaderOptions(**options))


def get_dropped_lines(table):
    return {dropped.reason: dropped.lines for dropped in table.dropped}


@pytest.mark.parametrize(
    "text",
    [
        "Load test of May\n\n" + CLEAN_CSV,
        "Load test,,\n,,\n" + CLEAN_CSV,
        "Operator:,Rig B\nDate:,2024-05-01\nRate,100\n\n" + CLEAN_CSV,
        "Where,Measured,\n" + CLEAN_CSV,
        "# made by, the rig, today\n" + CLEAN_CSV,
        "# " + CLEAN_CSV,
        "```csv\n" + CLEAN_CSV + "```\n",
        HEADER + ",kN,-\n" + ROWS,
        HEADER + ",[furlongs],(each)\n" + ROWS,
        HEADER + ",-,-\n" + ROWS,
        CLEAN_CSV + "Total,29.75,16\n",
        CLEAN_CSV + ",29.75,16\n",
        CLEAN_CSV + "Total,29.75,16\nMean,9.917,5.333\n\nSource: the laboratory\n",
        CLEAN_CSV.replace("Oslo", "# paused\nOslo"),
        CLEAN_CSV.replace("Oslo", HEADER + "Oslo"),
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        CLEAN_CSV.replace(",", " , "),
        CLEAN_CSV.replace(",", "   "),
        "  " + CLEAN_CSV.replace(",", "  ").replace("\n", " \n  "),
        "# " + CLEAN_CSV.replace(",", " "),
        "|site|load|n|\n|---|--:|---|\n|Köln|1.5|3|\n|Oslo|-2.25|4|\n|Köln|30.5|9|",
        CLEAN_CSV.replace("ö", "o\u0308"),
        CLEAN_CSV + "\x1a",
    ],
)
def test_layout_variant_parses_like_clean_file(text):
    assert parse_text(text).frame.to_dict("list") == {
        "site": ["Köln", "Oslo", "Köln"],
        "load": [1.5, -2.25, 30.5],
        "n": [3, 4, 9],
    }


def test_dropped_rows_are_recorded_with_reason():
    table = parse_text("Title\n" + HEADER + ",kN,\n" + ROWS + ",,\nOslo,1,5,2\nTotal,29.75,16\n")
    assert get_dropped_lines(table) == {
        "above the table": (1,),
        "units": (3,),
        "empty": (7,),
        "more cells than the header has": (8,),
        "totals": (9,),
    }
    assert table.layout.header_row == 2
    assert table.layout.columns["load"].unit == "kN"


def test_row_of_missing_markers_is_not_dropped():
    assert parse_text("x,y\n1.5,2\nNA,NA\n,\n3,4\n").frame.index.tolist() == [2, 3, 5]


def test_data_row_labeled_total_is_retained_unless_overridden():
    text = "firm,price\nShell,31.5\nEni,14.2\nTotal,60.1\n"
    (note,) = parse_text(text).notes
    assert len(parse_text(text).frame) == 3
    assert len(parse_text(text, **note.fixes[0].changes).frame) == 2
    assert len(parse_text(CLEAN_CSV + "Total,29.75,16\n", totals_row="keep").frame) == 4


def test_invalid_first_row_is_not_header_or_units():
    table = parse_text("site,load\nKöln,broken\nOslo,2\nRome,3\nOslo,4\n")
    assert list(table.frame) == ["site", "load"]
    assert [(cell.line, cell.text) for cell in table.bad_cells] == [(2, "broken")]


@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        ("1.5,2.5\n3.5,1.5\n4,5\n", ["column 1", "column 2"], 3),
        ("1.5,a\n3.5,b\n4,a\n", ["column 1", "column 2"], 3),
        ("land,2019,2020\nChad,1,2\nPeru,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n5,1,7\n3,3,1\n", ["0", "1", "2"], 2),
        (",x\n0,1.5\n1,2.5\n", ["column 1", "x"], 2),
        ("x,x,,x (2)\n1,2,3,4\n", ["x", "x (3)", "column 3", "x (2)"], 1),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', ["column 1", "x", "y"], 2),
        ("city,land\nNew York,USA\nOslo,Norway\n", ["city", "land"], 2),
        ("city name\nNew York\nSan Jose\n", ["city name"], 2),
        ("load\n1,5\n2,25\n", ["load"], 2),
        ("day\n31 Jan 2024\n1 Feb 2024\n", ["day"], 2),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"], 2),
        ('"load\n(kN)",n\n1,2\n', ["load (kN)", "n"], 1),
    ],
)
def test_column_names_and_row_count_are_detected(text, names, row_count):
    frame = parse_text(text).frame
    assert (list(frame), len(frame)) == (names, row_count)


def test_options_override_detected_layout():
    assert list(parse_text("a,b\nc,d\n1,2\n", header_row=2).frame) == ["c", "d"]
    assert len(parse_text("a,b\nc,d\n", header_row=0).frame) == 2
    assert list(parse_text("a;b,c\n1;2,3\n", separator="comma").frame) == ["a;b", "c"]
    table = parse_table("город,n\nОмск,1\n".encode("cp1251"), ReaderOptions(encoding="cp1251"))
    assert table.frame["город"].tolist() == ["Омск"]


def test_short_row_is_reported():
    (note,) = parse_text(CLEAN_CSV + "Oslo,2\nOslo,3,4\n").notes
    assert "line 5" in note.text


def test_short_space_separated_row_is_dropped():
    table = parse_text("a b c\n1 2 3\n4   6\n7 8 8\n1 1 5\n")
    assert get_dropped_lines(table) == {"fewer cells than the header has": (3,)}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b"\n \n", {}, "is empty"),
        (b"a,b\n", {}, "no rows"),
        (b"a,b\n,\n", {}, "no rows"),
        (b'a,b\n1,2\n"x,3\n4,5\n', {}, "line 3 is not closed"),
        (b'a,b\n"x,1\ny,2\n"z",3\n', {}, "line 2 is not closed"),
        (b"x,y\n1,5,3\n2,5,4\n", {}, "Line 2 has more cells"),
        (bytes(range(256)) * 8, {}, "not a table"),
        (b'[{"a": 1},\n{"a": 2}]', {}, "not a table"),
        (b"PK\x03\x04 and no more", {}, "cannot be opened"),
        (gzip.compress(CLEAN_CSV.encode(), mtime=0)[:-12], {}, "damaged"),
        (b"a,b\n\xff,1\n", {"encoding": "utf-8"}, "not utf-8"),
        (b"a,b\n1,2\n", {"encoding": "runes"}, "not an encoding"),
        (b"a,b\n1,2\n", {"encoding": "runes", "sample": 1}, "not an encoding"),
        (b"a,b\n1,2\n", {"header_row": 9}, "Line 9"),
        (b"a,b\n1,2\n", {"kinds": {"c": "text"}}, "no column “c”"),
    ],
)
def test_parse_error_names_cause(data, options, message):
    with pytest.raises(StudioError, match=message):
        parse_table(data, ReaderOptions(**options))


def test_file_format_is_detected_from_content(tmp_path):
    path = tmp_path / "table.xlsx"
    path.write_bytes(gzip.compress(CLEAN_CSV.encode()))
    assert parse_table(path).fingerprint == parse_text(CLEAN_CSV).fingerprint
    with pytest.raises(StudioError, match="cannot be read"):
        parse_table(tmp_path / "absent.csv")


def test_fingerprint_depends_on_names_kinds_and_values():
    changed = [
        CLEAN_CSV.replace(*pair) for pair in (("1.5", "1.6"), ("Oslo", "Rome"), ("load", "kN"))
    ]
    tables = [
        *map(parse_text, [CLEAN_CSV, *changed]),
        parse_text(CLEAN_CSV, kinds={"site": "text"}),
    ]
    assert len({table.fingerprint for table in tables}) == len(tables)


def test_dataframe_is_indexed_by_position_and_not_mutated():
    frame = pd.DataFrame({"x": [1.5, -999], "size": pd.Categorical([1, 2])}, index=["p", "q"])
    original = frame.copy()
    table = parse_table(frame, ReaderOptions(missing=("-999",)))
    table.frame.iloc[0, 0] = 7
    assert table.frame.index.tolist() == [1, 2]
    assert table.frame["x"].isna().tolist() == [False, True]
    assert table.frame["size"].tolist() == ["1", "2"]
    pd.testing.assert_frame_equal(frame, original)
