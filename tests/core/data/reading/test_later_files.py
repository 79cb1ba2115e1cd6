"""Tests of prediction and test files whose format differs from the training file's."""

import io

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.errors import StudioError
from regstudio.data.name_matching import match_names


def make_csv(unit="", rows=range(1, 41)):
    """Return CSV bytes with y = 2a + 3b, plus 5 where the code is 007."""
    cells = ((a, a * 7 % 11, "007" if a % 3 else "120") for a in rows)
    lines = (f"{a}{unit},{b},{c},{2 * a + 3 * b + (5 if c == '007' else 0)}\n" for a, b, c in cells)
    return ("a,b,code,y\n" + "".join(lines)).encode()


def train_linear(data, **options):
    return regstudio.train(data, "y", "linear", features=["a", "b", "code"], **options)


@pytest.mark.parametrize(
    ("data", "expected_cells"),
    [
        (b"a,b,code\n1,2,120\n3,5,4,120\n5,6,120\n", ["3", "5", "4,120"]),
        (b"a,b,code,\n1,2,120,\n3,5,4,120,x\n5,6,120,\n", ["3", "5", "4 120,x"]),
        (b"a b code\n1 2 120\n3 120\n5 6 120\n", ["3", "120", ""]),
    ],
)
def test_malformed_row_retains_its_position_in_output(data, expected_cells):
    model = train_linear(make_csv()).model
    results = model.predict(data)
    np.testing.assert_allclose(results["prediction"], [8, np.nan, 28])
    assert results["status"][1] == "not predicted"
    assert "cells than the header" in results["reason"][1]
    output = pd.read_csv(io.BytesIO(model.answer(data).csv()), dtype=str, keep_default_na=False)
    assert output.iloc[1, :4].tolist() == [*expected_cells, ""]
    assert output["a"].tolist() == ["1", "3", "5"]


def test_empty_rows_and_repeated_headers_do_not_affect_predictions():
    model = train_linear(make_csv()).model
    data = b"a,b,code\n1,2,120\n,,\n\n5,6,120\na,b,code\n2,2,120\n,,\n\n"
    np.testing.assert_allclose(model.predict(data)["prediction"], [8, 28, 10])
    assert model.answer(data).results.index.tolist() == [2, 5, 7]


def test_dataframe_predictions_have_one_row_per_input_row():
    frame = pd.DataFrame({"a": [1, None, 5], "b": [2, None, 6], "code": ["120", None, "120"]})
    frame.index = ["x", "x", "total"]
    model = train_linear(make_csv()).model
    results = model.predict(frame)
    assert results.index.equals(frame.index)
    assert results["status"].tolist() == ["ok", "imputed", "ok"]
    assert model.predict(frame, totals_row="drop")["status"]["total"] == "not predicted"


def test_row_labeled_like_totals_remains_in_predictions():
    model, data = (
        train_linear(make_csv()).model,
        b"n,a,b,code\nlow,2,2,120\nhigh,4,4,120\nmean,3,3,120\n",
    )
    assert model.predict(data)["status"].tolist()[2:] == ["not predicted"]
    assert model.predict(data, totals_row="keep")["prediction"][2] == pytest.approx(15)


@pytest.mark.parametrize(("rows", "is_repeated"), [(range(1, 41), True), (range(41, 60), False)])
def test_test_file_repeating_training_rows_is_reported(rows, is_repeated):
    notes = train_linear(make_csv(), test_file=make_csv(rows=rows)).notes
    assert any("repeats training rows" in note.text for note in notes) == is_repeated


@pytest.mark.parametrize("group_count", [1, 2, 3])
@pytest.mark.parametrize("split_by", ["group", "time"])
def test_every_fix_resolves_too_few_groups_error(group_count, split_by):
    frame = regstudio.read_table(make_csv()).frame.assign(rig=np.arange(40) % group_count)
    options = {"split": (70, 15, 15), "split_by": split_by, "split_column": "rig"}
    with pytest.raises(StudioError) as error_info:
        train_linear(frame, **options)
    assert len(error_info.value.fixes) == group_count
    for fix in error_info.value.fixes:
        assert train_linear(frame, **options | fix.changes).metrics["train"]["rmse"] < 1e-9


def test_reason_lists_columns_once():
    results = train_linear(make_csv()).model.predict(b"a,b,code\n,,120\n2,,120\n900,900,120\n")
    assert results["reason"].tolist() == [
        "“a” and “b” are missing and were filled in",
        "“b” is missing and was filled in",
        "“a” and “b” are outside the training range",
    ]


@pytest.mark.parametrize(
    ("training_unit", "input_unit"),
    [(" cm", " mm"), ("%", ""), ("", "%"), (" mS", " MS"), ("", "k")],
)
def test_unit_mismatch_raises_until_confirmed(training_unit, input_unit):
    model = regstudio.Model.from_bytes(train_linear(make_csv(training_unit)).model.to_bytes())
    data = make_csv(input_unit, [12, 15])
    with pytest.raises(StudioError, match="never converted") as error_info:
        model.predict(data)
    (fix,) = error_info.value.fixes
    np.testing.assert_allclose(model.predict(data, **fix.changes)["prediction"], [45, 48])
    with pytest.raises(StudioError, match="never converted"):
        train_linear(make_csv(training_unit), test_file=data)
    assert (
        train_linear(make_csv(training_unit), test_file=data, **fix.changes).metrics["test"]["rmse"]
        < 1e-9
    )


@pytest.mark.parametrize("input_unit", [" cm", "cm", ""])
def test_same_or_missing_unit_is_accepted(input_unit):
    results = train_linear(make_csv(" cm")).model.predict(make_csv(input_unit, [12, 15]))
    np.testing.assert_allclose(results["prediction"], [45, 48])


def test_name_matching_distinguishes_milli_from_mega():
    assert match_names(["Power (mW)"], ["Power (MW)"], {}) == {}
    assert match_names(["Power (mW)"], ["POWER (MW)"], {}) == {"Power (mW)": "POWER (MW)"}


def test_training_missing_markers_apply_to_prediction_and_test_files():
    marked, blank = (f"A,b,code,y\n{cell},2,120,40\n3,2,120,12\n".encode() for cell in (-999, ""))
    model = train_linear(make_csv(), missing=["-999"]).model
    pd.testing.assert_frame_equal(model.predict(marked), model.predict(blank))
    scores = [
        train_linear(make_csv(), missing=["-999"], test_file=f).metrics for f in (marked, blank)
    ]
    assert scores[0]["test"]["rmse"] == scores[1]["test"]["rmse"]


def test_test_file_uses_known_categories_and_reports_invalid_cells():
    assert (
        train_linear(make_csv(), test_file=make_csv().replace(b"007", b"7")).metrics["test"]["rmse"]
        < 1e-9
    )
    run = train_linear(make_csv(), test_file=make_csv().replace(b"\n5,", b"\noops,"))
    assert any("“oops” on line 6" in note.text for note in run.notes)


def test_fix_resolves_ambiguous_date_in_test_file():
    days = "".join(f"{day}/01/2024,{day}\n" for day in range(1, 29))
    files = {"data": f"day,y\n{days}".encode(), "test_file": b"day,y\n03/01/2024,3\n04/01/2024,4\n"}
    with pytest.raises(StudioError, match="could be") as error_info:
        regstudio.train(target="y", model="linear", **files)
    (fix,) = error_info.value.fixes  # month first would misread the training file
    run = regstudio.train(target="y", model="linear", **files, **fix.changes)
    assert run.metrics["test"]["rmse"] < 1e-6


def test_unambiguous_decimal_mark_in_test_file_overrides_option():
    run = train_linear(
        make_csv(), decimal={"a": "comma"}, test_file=b"a,b,code,y\n0.125,1,120,3.25\n"
    )
    assert run.metrics["test"]["rmse"] < 1e-9


def test_cell_with_different_unit_exponent_is_invalid():
    table = regstudio.read_table(b"a,b\n1 m3,1\n2 m2,2\n3 m2,2\n4 m2,5\n")
    assert [cell.text for cell in table.bad_cells] == ["1 m3"]
    assert table.layout.columns["a"].unit == "m2"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Steel", "steel", "STEEL ", "Steel"], ["Steel"] * 4),
        (["cast iron", "cast  iron", "cast iron"], ["cast iron"] * 3),
        (["yes", "Yes", "yes", "no", "NO", "no"], ["yes"] * 3 + ["no"] * 3),
        (["mS", "MS", "ohm", "Ohm", "ohm"], ["mS", "MS", "ohm", "ohm", "ohm"]),
        (["Co", "CO", "Fe"], None),
        (["AABB", "Aabb", "aabb"], None),
        (["mPa", "MPa"], None),
    ],
)
def test_case_variants_are_merged_except_for_symbols(cells, expected):
    table = regstudio.read_table(pd.DataFrame({"x": cells}))
    assert table.frame["x"].tolist() == (expected or cells)
    assert table.notes
