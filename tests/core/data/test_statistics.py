"""Tests of column summaries, feature and target selection, and data quality checks."""

import numpy as np
import pandas as pd
import pytest

from regstudio.base.settings import parse_settings
from regstudio.data.column_selection import select_features, suggest_target
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table
from regstudio.data.statistics import build_preview, summarize_columns
from regstudio.training.data_checks import check_data_quality

pytestmark = pytest.mark.usefixtures("fixed_memory_budget")

ROW_COUNT = 200
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, ROW_COUNT))
COUNTER = np.arange(1, ROW_COUNT + 1)
RANDOM_INTEGERS = RNG.permutation(5000)[:ROW_COUNT]


def test_summaries_match_pandas(mixed):
    load, rig, date, _ = summaries = summarize_columns(mixed)
    frame = mixed.frame
    assert [summary.missing_count for summary in summaries] == frame.isna().sum().tolist()
    assert [summary.distinct_count for summary in summaries] == frame.nunique().tolist()
    expected = frame["load"].agg(["min", "median", "mean", "max"]).tolist()
    assert [load.min, load.median, load.mean, load.max] == pytest.approx(expected)
    assert list(load.histogram) == np.histogram(frame["load"].dropna(), 16)[0].tolist()
    assert [n for _, n in rig.top_categories] == frame["rig"].value_counts().head(6).tolist()
    assert pd.Timestamp(date.max) == frame["when"].max()


def test_histograms_handle_degenerate_and_extreme_columns(table_of):
    columns = {"none": [np.nan] * 3, "same": [2] * 3, "few": [1, 3, 3], "vast": [-1e308, 0, 1e308]}
    histograms = [summary.histogram for summary in summarize_columns(table_of(columns))]
    assert histograms[:3] == [(), (3,), (1, 0, 2)]
    assert np.flatnonzero(histograms[3]).tolist() == [0, 8, 15]


def test_preview_rows_contain_builtin_values(table_of):
    dates = pd.to_datetime(["2024-03-01 00:00", None, "2024-03-01 08:30"])
    table = table_of({"x": [20245, np.nan, 0.5], "c": ["a", None, "b"], "d": dates})
    assert build_preview(table, 5).rows == [
        [20245, "a", "2024-03-01"],
        [None, None, None],
        [0.5, "b", "2024-03-01 08:30:00"],
    ]


@pytest.mark.parametrize(
    ("name", "values", "is_selected"),
    [
        ("id", COUNTER, False),
        ("No", np.sort(RANDOM_INTEGERS), False),
        ("Unnamed: 0", COUNTER - 1, False),
        ("Sample No.", RANDOM_INTEGERS, False),
        ("sampleID", RANDOM_INTEGERS, False),
        ("mix number", COUNTER, False),
        ("part", [f"P-{row}" for row in COUNTER], False),
        ("same", [1] * ROW_COUNT, False),
        ("same label", ["a"] * ROW_COUNT, False),
        ("none", [np.nan] * ROW_COUNT, False),
        ("cycles", RANDOM_INTEGERS, True),
        ("day", COUNTER, True),
        ("cycle number", COUNTER, True),
        ("Column 1", np.sort(RANDOM_INTEGERS), True),
        ("Test 2", RANDOM_INTEGERS, True),
        ("humid", RANDOM_INTEGERS, True),
        ("heat index", RANDOM_INTEGERS, True),
        ("Reynolds number", RANDOM_INTEGERS, True),
        ("pipe ID", X, True),
        ("温度", RANDOM_INTEGERS, True),
        ("%", RANDOM_INTEGERS, True),
        ("ticked", ["x", None] * (ROW_COUNT // 2), True),
        ("when", pd.date_range("2020", periods=ROW_COUNT), True),
    ],
)
def test_select_features_excludes_only_identifiers_and_constants(
    table_of, name, values, is_selected
):
    features, notes = select_features(table_of({name: values, "x": X, "y": Y}), "y")
    assert features == ([name, "x"] if is_selected else ["x"])
    assert [note.column for note in notes] == ([] if is_selected else [name])


def test_select_features_includes_free_text_and_excludes_codes(table_of):
    columns = {
        "code": [f"A{row}" for row in COUNTER],
        "remark": [f"seal {row} was worn" for row in COUNTER],
        "site": ["a", "b"] * (ROW_COUNT // 2),
        "y": Y,
    }
    table = table_of(columns, text=["code", "remark"])
    assert select_features(table, "y", reserved=["site"])[0] == ["remark"]


def test_suggest_target_prefers_target_like_name_then_last_usable_column(table_of):
    assert suggest_target(table_of({"a": X, "b": Y, "id": COUNTER, "same": 1})) == "b"
    assert suggest_target(table_of({"Target": X, "b": Y})) == "Target"
    assert suggest_target(table_of({"price": X, "x": X, "y": Y, "z": Y})) == "price"
    assert suggest_target(table_of({"same": [1, 1]})) is None


def test_clean_table_has_no_findings(mixed, table_of):
    table = table_of(mixed.frame.assign(y=np.arange(400) % 17), text=["remark"])
    assert check_data_quality(table, "y", list(mixed.kinds)) == []


@pytest.mark.parametrize(
    ("name", "values", "message", "severity"),
    [
        ("f", Y, "copy of the target", "critical"),
        ("f", np.where(X > 1.5, np.nan, Y), "copy of the target", "critical"),
        ("f", np.exp(3 * Y), "nearly determines", "warning"),
        ("f", Y + X / 100, "nearly determines", "warning"),
        ("f", [f"band {band}" for band in pd.qcut(Y, 25, labels=False)], "nearly det", "warning"),
        ("f", np.where(X > 0, X, np.nan), "is missing in", "warning"),
        ("f", 3, "same value", "warning"),
        ("id", COUNTER, "identifier", "warning"),
        ("f", COUNTER, "counts up", "warning"),
        ("rig_id", COUNTER % 9, "rows share", "warning"),
        ("f", [f"v{row % 60}" for row in COUNTER], "60 levels", "warning"),
        ("f", ["Steel", "steel"] * (ROW_COUNT // 2), "case or spacing", "warning"),
        ("f", np.where(X > 2, -999, X), "-999", "warning"),
    ],
)
def test_quality_check_detects_feature_problem(table_of, name, values, message, severity):
    (note,) = check_data_quality(table_of({name: values, "x": X, "y": Y}), "y", [name, "x"])
    assert message in note.text
    assert (note.severity, note.column) == (severity, name)
    assert all(fix.changes.get("features", ["x"]) == ["x"] for fix in note.fixes)


def test_sorting_by_target_is_not_reported_as_leakage(table_of):
    table = table_of({"c": RNG.choice(["a", "b"], ROW_COUNT), "n": X.round(), "y": np.sort(Y)})
    assert check_data_quality(table, "y", ["c", "n"]) == []


def test_class_target_leakage_is_detected(table_of):
    table = table_of({"x": X, "score": Y, "grade": np.where(Y > 0, "pass", "fail")})
    assert [note.column for note in check_data_quality(table, "grade", ["x", "score"])] == ["score"]


def test_duplicates_are_counted_over_all_rows_of_large_table(table_of):
    frame = pd.DataFrame({"x": np.arange(20_000.0) / 7, "c": "a"})
    extra = pd.DataFrame({"x": [-0.0, np.nan, np.nan, 1.0], "c": ["a", "a", "a", "b"]})
    (note,) = check_data_quality(table_of(pd.concat([frame, extra])), None, ["x"])
    assert note.text.startswith("2 rows repeat")
    assert "lines 20002 and 20004" in note.text
    assert note.fixes[0].changes == {"drop_duplicates": True}


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(X > 1, np.nan, Y), "is missing in"),
        (np.where(COUNTER > 5, np.nan, Y), "Only 5 rows"),
        (np.exp(2 * Y), "long tail"),
        (1, "same value"),
    ],
)
def test_quality_check_detects_target_problem(table_of, y, message):
    assert message in check_data_quality(table_of({"x": X, "y": y}), "y", ["x"])[0].text


@pytest.mark.parametrize("row_count", [0, 1, 2])
def test_summaries_and_quality_check_handle_tiny_tables(mixed, table_of, row_count):
    table = table_of(mixed.frame.iloc[:row_count], text=["remark"])
    assert len(summarize_columns(table)) == 4
    assert check_data_quality(table, "load", ["rig", "when", "remark"])[0].severity == "critical"


@pytest.mark.parametrize("name", ["Longley", "Wampler1", "Pontius", "Filip"])
def test_nist_columns_are_not_detected_as_identifiers(reference, table_of, name):
    frame = pd.read_csv(reference / "nist" / f"{name}.csv")
    assert select_features(table_of(frame), "y")[0] == list(frame.columns.drop("y"))


def test_row_names_are_excluded_and_sentinel_fix_marks_missing():
    cells = {3: "NA", 5: "-999"}
    lines = [f"{row},{cells.get(row, X[row])},{Y[row]}" for row in range(1, 100)]
    data = "\n".join([",x,y", *lines]).encode()
    table = parse_table(data, name="r.csv")
    assert select_features(table, "y")[0] == ["x"]
    (note,) = check_data_quality(table, "y", ["x"])
    repaired = parse_table(data, parse_settings(ReaderOptions, note.fixes[0].changes), name="r.csv")
    assert (repaired.frame["x"].isna().sum(), repaired.bad_cells) == (2, ())
