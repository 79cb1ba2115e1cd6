"""Tests of matching a table's columns to a model's inputs."""

import pandas as pd
import pytest

from regstudio.base.errors import StudioError
from regstudio.data.matching import MissingColumnsError, read_inputs

EXPECTED_KINDS = {"Water (kg)": "number", "mix": "category"}


def test_column_matching_ignores_order_case_and_spacing():
    matched = read_inputs(b"id,MIX ,water_kg\n007,a,1.5\n", EXPECTED_KINDS)
    assert matched.frame.to_dict("list") == {"Water (kg)": [1.5], "mix": ["a"]}
    assert list(matched.table.frame) == ["id", "MIX", "water_kg"]


def test_column_matching_distinguishes_significant_case_and_symbols():
    frame = read_inputs(b"t,T\n1,2\n", {"T": "number", "t": "number"}).frame
    assert frame.to_dict("list") == {"T": [2], "t": [1]}
    for header in (b"fat %,n", b"FAT,Fat"):
        with pytest.raises(MissingColumnsError):
            read_inputs(header + b"\n1,2\n", {"fat": "number"})


def test_missing_columns_error_names_columns_and_suggests_matches():
    data = b"id,watter,mix\n1,2,a\n"
    with pytest.raises(MissingColumnsError, match="Water") as error_info:
        read_inputs(data, EXPECTED_KINDS)
    assert (error_info.value.missing, error_info.value.available) == (
        ("Water (kg)",),
        ("id", "watter"),
    )
    (fix,) = error_info.value.fixes
    assert read_inputs(data, EXPECTED_KINDS, **fix.changes).frame["Water (kg)"].tolist() == [2]
    assert list(read_inputs(data, EXPECTED_KINDS, optional=["Water (kg)"]).frame) == ["mix"]
    with pytest.raises(StudioError, match="no column “w”"):
        read_inputs(data, EXPECTED_KINDS, columns={"Water (kg)": "w"})


def test_invalid_cell_flags_only_its_row():
    matched = read_inputs(b"water kg,mix,n\n1,a,1\noops,b,2\n,a,3\n4,c,x\n5,c,5\n", EXPECTED_KINDS)
    assert matched.row_issues == {3: "“oops” in “water kg” is not a number"}
    assert matched.frame["Water (kg)"].dropna().tolist() == [1, 4, 5]


@pytest.mark.parametrize("cell", ["", "oops"])
@pytest.mark.parametrize(("kind", "dtype"), [("number", "float64"), ("date", "datetime64[us]")])
def test_column_without_valid_cells_has_expected_dtype(cell, kind, dtype):
    for source in (f"x,n\n{cell},1\n".encode(), pd.DataFrame({"x": [cell or None]})):
        matched = read_inputs(source, {"x": kind})
        assert matched.frame["x"].dtype == dtype
        assert matched.frame["x"].isna().tolist() == [True]
        assert len(matched.row_issues) == bool(cell)


@pytest.mark.parametrize(
    ("cell", "categories", "expected"),
    [
        ("007", [], "007"),
        (1.0, [], "1"),
        ("1.0", ["1", "2", "more"], "1"),
        (7, ["007", "120"], "007"),
        (7, ["007", "07"], "7"),
        (1.5, ["1.50", "2.00"], "1.50"),
        ("NA", ["NA", "EU"], "NA"),
        ("NA", ["male", "female"], None),
        (True, ["true", "false"], "true"),
        ("Aa", ["AA", "Aa"], "Aa"),
        ("new", ["old"], "new"),
        (None, ["old"], None),
    ],
)
def test_cells_are_matched_to_known_categories(cell, categories, expected):
    frame = pd.DataFrame({"x": [cell], "n": [1]})
    for source in (frame, frame.to_csv(index=False).encode()):
        (value,) = read_inputs(source, {"x": "category"}, known_categories={"x": categories}).frame[
            "x"
        ]
        assert (None if pd.isna(value) else value) == expected


def test_ambiguity_raises_only_for_required_columns():
    data = b"day,x\n01/02/2024,1\n"
    assert len(read_inputs(data, {"x": "number"}).frame) == 1
    with pytest.raises(StudioError, match="01/02/2024"):
        read_inputs(data, {"Day": "date"})
