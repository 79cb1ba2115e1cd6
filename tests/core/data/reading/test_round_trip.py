"""Random tables written in common CSV dialects are parsed back to the same values."""

import csv
import datetime
import gzip
import io
import random

import pandas as pd
import pytest

from regstudio.data.reading import parse_table

LABELS = ["Köln", "São Paulo", "None", "a, b", "x; y", '5" pipe', "two\nlines", "€uro"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]


def make_random_table(rng):
    """Return random columns, each with at least one value that determines its format."""
    row_count = rng.choice([4, 12, 60, 260])
    day = datetime.datetime(2021, 1, 25)
    generators = {
        "decimal": (lambda: round(rng.gauss(0, 10 ** rng.randrange(6)), rng.randrange(5)), 1234.5),
        "precise": (lambda: rng.gauss(0, 1) * 10.0 ** rng.randrange(-30, 30), 0.1 + 0.2),
        "whole": (lambda: float(rng.randrange(-50, 900)), 3.0),
        "name": (lambda: rng.choice(LABELS), "Köln"),
        "code": (lambda: f"{rng.randrange(1000):03}", "007"),
        "day": (lambda: day + datetime.timedelta(rng.randrange(900)), day),
    }
    table = {}
    for i, kind in enumerate(["decimal", *rng.choices(list(generators), k=rng.randrange(1, 6))]):
        generate_value, unambiguous_value = generators[kind]
        missing_rate = 0.1 if i else 0  # column 0 is complete, so no row is empty
        values = [
            None if rng.random() < missing_rate else generate_value() for _ in range(row_count)
        ]
        values[rng.randrange(row_count)] = unambiguous_value
        table[f"{kind} {i}"] = values
    return table


def encode_table(table, rng):
    """Return `table` as bytes in a random CSV dialect, and the first line number of each row."""
    decimal_comma, group_mark = rng.choice(
        [(False, ""), (False, ","), (True, ""), (True, "."), (True, "\xa0")]
    )
    unit, date_format = rng.choice(["", "", "%", " kg", " €"]), rng.choice(DATE_FORMATS)
    missing_marker, padding = rng.choice(["", "#N/A", "n/a"]), rng.choice(["", "", " "])

    def format_cell(name, value):
        if value is None:
            return missing_marker
        if name.startswith(("decimal", "precise")):
            is_precise = name.startswith("precise")
            text = repr(value) if is_precise else f"{value:_}" + unit
            return text.replace(".", "," if decimal_comma else ".").replace("_", group_mark)
        if name.startswith("whole"):
            return str(int(value))
        return value.strftime(date_format) if name.startswith("day") else value

    separator = rng.choice(",;\t|")
    buffer = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n")
    buffer.write(
        rng.choice(["", "", f"sep={separator}\n", "Results of May\n\n", "# run 7\n# rig B\n"])
    )
    trailing_cells = rng.choice([[], [], [""]])
    writer.writerow([*table, *trailing_cells])
    line_numbers = []
    for row in zip(*table.values(), strict=True):
        if rng.random() < 0.03:
            buffer.write(rng.choice(["", " ", separator]) + "\n")
        line_numbers.append(buffer.getvalue().count("\n") + 1)
        writer.writerow(
            [padding + format_cell(*pair) + padding for pair in zip(table, row, strict=True)]
            + trailing_cells
        )
    text = buffer.getvalue().removesuffix(rng.choice(["", "\n"])) + rng.choice(["", "\n\n"])
    text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "windows-1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data, line_numbers


@pytest.mark.parametrize("seed", range(200))
def test_random_table_round_trips(seed):
    rng = random.Random(seed)
    expected = make_random_table(rng)
    data, line_numbers = encode_table(expected, rng)
    table = parse_table(data)
    actual = {
        name: [None if pd.isna(value) else value for value in column]
        for name, column in table.frame.items()
    }
    assert actual == expected
    assert table.frame.index.tolist() == line_numbers
    assert not table.questions
    assert not table.bad_cells
    assert table.fingerprint == parse_table(pd.DataFrame(expected)).fingerprint
