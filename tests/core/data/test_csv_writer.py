"""Tests of CSV output and formula escaping."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from regstudio.data.csv_writer import to_csv
from regstudio.data.reading import parse_table
from regstudio.data.result_writer import encode_results_csv


def parse_rows(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_results_csv_preserves_input_cells():
    table = parse_table(
        b'Title\nid,x,x,prediction\n007,1.50,"a, b",1\n\n008,oops,NA,2\n009,1e3,,3\n'
    )
    results = pd.DataFrame({"prediction": [-0.866, np.nan, 0.1 + 0.2]})
    assert encode_results_csv(table, results) == (
        b"id,x,x,prediction,prediction (2)\n"
        b'007,1.50,"a, b",1,-0.866\n008,oops,NA,2,\n009,1e3,,3,0.30000000000000004\n'
    )


def test_results_csv_preserves_separator_and_decimal_mark():
    table = parse_table("Ort;x\nKöln;-1.234,50\n".encode("windows-1252"))
    actual = encode_results_csv(table, pd.DataFrame({"y": [-2.5]}))
    assert actual == "Ort;x;y\nKöln;-1.234,50;-2,5\n".encode("utf-8-sig")


def test_results_are_aligned_by_line_number():
    table = parse_table(b"id,x\na,1\nb,2\nc,3\n")
    actual = encode_results_csv(table, pd.DataFrame({"y": [30, 10]}, index=[4, 2]))
    assert actual == b"id,x,y\na,1,10\nb,2,\nc,3,30\n"


def test_dataframe_input_is_exported_with_original_values():
    frame = pd.DataFrame({"id": [2**60 + 1], "day": [pd.Timestamp("2024-01-31")], "x": ["?"]})
    assert parse_rows(encode_results_csv(parse_table(frame), pd.DataFrame({"y": [1.5]})))[1] == [
        str(2**60 + 1),
        "2024-01-31",
        "?",
        "1.5",
    ]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-e1"])
def test_formulas_are_escaped(text):
    assert parse_rows(to_csv(pd.DataFrame({text: [text]}))) == [["'" + text]] * 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;=1+1;", "x;'=1+1;"),
        ("x\t=1+1", "x\t'=1+1"),
        ("x, @a,+b", "x,' @a,'+b"),
        ("x\n=1+1", "x\n'=1+1"),
        ('x;"=1+1"', 'x;\'"=1+1"'),
        ("x;-1,0+A1", "x;'-1,0+A1"),
        ("\t=1", "'\t'=1"),
        ("\r=1", "'\r'=1"),
        ("51.5,-0.12,-3", "51.5,-0.12,-3"),
        ("a;b=c", "a;b=c"),
    ],
)
def test_formulas_after_any_delimiter_are_escaped(text, expected):
    assert parse_rows(to_csv(pd.DataFrame({text: [text]}))) == [[expected]] * 2


def test_formulas_in_input_file_are_escaped():
    actual = encode_results_csv(parse_table(b"=a,x\n=1+1,1\n"), pd.DataFrame({"level": ["@b"]}))
    assert actual == b"'=a,x,level\n'=1+1,1,'@b\n"


@pytest.mark.parametrize("text", ["-0.866", "-1e-05", "+3", "-1,234.5", "-5%", "-", 'a "b"\nc', ""])
def test_numbers_and_plain_text_are_not_escaped(text):
    assert parse_rows(to_csv(pd.DataFrame({"x": [text]}))) == [["x"], [text]]


def test_cell_escaping_is_independent_of_other_cells():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice([*'-1. =a\t\n\r",;＠'], size)) for size in [1, 2, 3] * 60]
    for text in texts:
        plain, with_formula = (
            to_csv(pd.DataFrame({"x": [text, last_cell]})) for last_cell in ("b", "=b")
        )
        assert plain.removesuffix(b"b\n") == with_formula.removesuffix(b"'=b\n")
