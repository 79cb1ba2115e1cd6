import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.prediction.preprocessing.fitting import (
    estimate_term_count,
    find_usable_rows,
    fit_preprocessor,
)
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import Preprocessor

pytestmark = pytest.mark.usefixtures("fixed_memory_budget")

OPTION_CASES = [
    {},
    {"scaling": "min_max", "scale_min": -1, "categories": "one_hot", "missing_numbers": "zero"},
    {"scaling": "max_abs", "categories": "ordinal", "missing_categories": "most_frequent"},
    {"scaling": "none", "max_levels": 3, "missing_numbers": "drop", "missing_categories": "drop"},
    {"categories": "exclude", "missing_numbers": "mean", "text_max_ngram": 2},
]


def fit_table(table, **options):
    return fit_preprocessor(table.frame, table.kinds, PreprocessingOptions(**options))[0]


def get_term_names(preprocessor):
    return [term.name for term in preprocessor.terms]


def get_flagged_rows(preprocessor, frame):
    """Return the indices of the flagged rows of `frame`, keyed by (column, cause)."""
    return {
        (name, cause): np.flatnonzero(mask).tolist()
        for mask, name, cause in preprocessor.compute_flags(frame)
    }


@pytest.mark.parametrize("options", OPTION_CASES)
def test_single_row_encoding_after_reload_matches_batch(mixed, options):
    preprocessor = fit_table(mixed, **options)
    matrix = preprocessor.transform(mixed.frame)
    loaded = msgspec.json.decode(msgspec.json.encode(preprocessor), type=Preprocessor)
    encoded_rows = [loaded.transform(mixed.frame.iloc[[row]]) for row in range(60)]
    assert_array_equal(np.vstack(encoded_rows), matrix[:60])
    assert preprocessor.transform(mixed.frame.iloc[:0]).shape == (0, len(preprocessor.terms))
    assert len(preprocessor.build_parameter_table().rows) == matrix.shape[1]
    assert matrix.shape[1] <= estimate_term_count(
        mixed.frame, mixed.kinds, PreprocessingOptions(**options)
    )


@pytest.mark.parametrize("options", OPTION_CASES)
def test_extreme_and_missing_cells_encode_to_finite_values(mixed, table_of, options):
    columns = {
        "load": [np.nan, np.inf, -1.7e308],
        "rig": [None, "never seen", ""],
        "when": np.array(["NaT", "0001-01-01", "9999-12-31"], dtype="datetime64[s]"),
        "remark": [None, "", "unknown words"],
    }
    frame = table_of(columns, text=["remark"]).frame
    assert np.isfinite(fit_table(mixed, **options).transform(frame) ** 2).all()


@pytest.mark.parametrize("options", OPTION_CASES)
def test_all_missing_columns_encode_to_constants(mixed, options):
    frame = mixed.frame.mask(np.ones(mixed.frame.shape, bool))
    preprocessor, _ = fit_preprocessor(frame, mixed.kinds, PreprocessingOptions(**options))
    assert np.ptp(preprocessor.transform(frame), axis=0).max() == 0
    assert np.isfinite(preprocessor.transform(mixed.frame)).all()


@pytest.mark.parametrize("strategy", ["median", "mean", "zero"])
@pytest.mark.parametrize("scaling", ["standard", "min_max", "max_abs"])
def test_numeric_encoding_matches_sklearn(mixed, strategy, scaling):
    from sklearn import impute, preprocessing

    scaler = {
        "standard": preprocessing.StandardScaler(),
        "min_max": preprocessing.MinMaxScaler((-2, 3)),
        "max_abs": preprocessing.MaxAbsScaler(),
    }[scaling]
    frame = mixed.frame[["load"]]
    imputed = impute.SimpleImputer(strategy=strategy.replace("zero", "constant")).fit_transform(
        frame
    )
    options = PreprocessingOptions(
        missing_numbers=strategy, scaling=scaling, scale_min=-2, scale_max=3
    )
    preprocessor, _ = fit_preprocessor(frame, mixed.kinds, options)
    (term,) = preprocessor.terms
    assert_allclose(preprocessor.transform(frame), scaler.fit_transform(imputed), atol=1e-12)
    assert_allclose(preprocessor.transform(frame) * term.scale + term.offset, imputed, atol=1e-12)


@pytest.mark.parametrize("factor", [1e-200, 1e-6, 1e6, 1e200])
@pytest.mark.parametrize("scaling", ["standard", "min_max", "max_abs"])
def test_scaled_encoding_is_invariant_to_units(table_of, factor, scaling):
    frame = pd.DataFrame({"x": [1, 2, np.nan, 7], "same": [0.3, 0.1 + 0.2, 0.3, 0.3]})
    original, scaled = (
        fit_table(table_of(data), scaling=scaling) for data in (frame, frame * factor)
    )
    assert_allclose(
        scaled.transform((frame + 1) * factor), original.transform(frame + 1), atol=1e-12
    )
    assert np.ptp(original.transform(frame)[:, 1]) < 1e-15


def test_categories_are_sorted_with_first_as_reference(table_of):
    table = table_of({"type": ["wc", "Prof", "bc", None], "size": ["10", "9", "10", "100"]})
    assert get_term_names(fit_table(table)) == [
        "type=Prof",
        "type=wc",
        "type=(missing)",
        "size=10",
        "size=100",
    ]
    codes = fit_table(table, categories="ordinal", scaling="none").transform(table.frame)
    assert codes.T.tolist() == [[2, 1, 0, 3], [1, 0, 1, 2]]


def test_categories_outside_training_rows_are_not_stored(table_of):
    table = table_of({"rig": ["a", "b", "b", "secret"]})
    preprocessor = fit_preprocessor(table.frame.iloc[:3], table.kinds, PreprocessingOptions())
    assert b"secret" not in msgspec.json.encode(preprocessor)


def test_category_matching_ignores_case_and_spaces_only_if_unambiguous(table_of):
    preprocessor = fit_table(table_of({"unit": ["MW", "mW", "kW", "kW"]}), categories="one_hot")
    new_rows = table_of({"unit": [" KW ", "mW", "mw", None]}).frame
    average = [0.5, 0.25, 0.25]
    assert preprocessor.transform(new_rows).tolist() == [[1, 0, 0], [0, 1, 0], average, average]
    assert get_flagged_rows(preprocessor, new_rows) == {
        ("unit", "unseen"): [2],
        ("unit", "imputed"): [3],
    }


def test_rare_categories_are_pooled_and_not_flagged_unseen(table_of):
    table = table_of({"c": ["x"] * 4 + ["(other)"] * 3 + ["p", "q"]})
    options = PreprocessingOptions(max_levels=3, categories="one_hot")
    preprocessor, notes = fit_preprocessor(table.frame, table.kinds, options)
    new_rows = table_of({"c": ["p", "new", "(other)"]}).frame
    assert get_term_names(preprocessor) == ["c=(other)", "c=x", "c=((other))"]
    assert preprocessor.transform(new_rows).tolist() == [[0, 0, 1], [0, 0, 1], [1, 0, 0]]
    assert get_flagged_rows(preprocessor, new_rows) == {("c", "unseen"): [1]}
    assert "22.2%" in notes[0].text


def test_missing_category_is_imputed_with_most_frequent(table_of):
    table = table_of({"c": ["a", "b", "b", None]})
    preprocessor = fit_table(table, missing_categories="most_frequent")
    assert preprocessor.transform(table.frame).ravel().tolist() == [0, 1, 1, 1]
    assert get_flagged_rows(preprocessor, table.frame) == {("c", "imputed"): [3]}
    assert get_flagged_rows(fit_table(table), table.frame) == {}


def test_input_summary_and_range_flags_reflect_training_rows(table_of):
    preprocessor = fit_table(table_of({"x": [1, 2, 9, np.nan]}))
    (summary,) = preprocessor.inputs
    assert (
        summary.low,
        summary.typical,
        summary.high,
        summary.is_integer,
        summary.missing_count,
    ) == (1, 2, 9, True, 1)
    new_rows = pd.DataFrame({"x": [1, 9, 1e6, np.nan, -1e6]})
    assert get_flagged_rows(preprocessor, new_rows) == {
        ("x", "imputed"): [3],
        ("x", "outside"): [2, 4],
    }


@pytest.mark.parametrize(
    ("frequency", "row_count", "expected"),
    [
        ("YS", 40, set()),
        ("QS", 40, {"season"}),
        ("MS", 60, {"season"}),
        ("7D", 30, set()),
        ("D", 200, {"weekday"}),
        ("min", 600, set()),
        ("h", 200, {"time of day"}),
        ("5h", 4000, {"season", "weekday", "time of day"}),
    ],
)
def test_date_encoder_includes_only_cycles_supported_by_data(
    table_of, frequency, row_count, expected
):
    terms = " ".join(
        get_term_names(
            fit_table(table_of({"d": pd.date_range("2001", periods=row_count, freq=frequency)}))
        )
    )
    markers = {"season": "season", "weekday": "Friday", "time of day": "time of day"}
    assert {cycle for cycle, marker in markers.items() if marker in terms} == expected


def test_date_terms_represent_trend_season_and_weekday(table_of):
    dates = pd.date_range("1968-03-01", periods=1500)
    y = (
        np.arange(1500) / 500
        + np.cos(2 * np.pi * dates.day_of_year / 365.25)
        + (dates.day_of_week == 6)
    )
    table = table_of({"d": dates})
    preprocessor = fit_table(table)
    x = np.column_stack([preprocessor.transform(table.frame), np.ones(1500)])
    weights = np.linalg.lstsq(x, y)[0]
    assert np.abs(x @ weights - y).max() < 0.02
    assert weights[get_term_names(preprocessor).index("d=Sunday")] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("options", "sklearn_options"),
    [
        ({}, {}),
        ({"text_idf": "plain"}, {"smooth_idf": False}),
        ({"text_lowercase": False}, {"lowercase": False}),
        ({"text_min_ngram": 2, "text_max_ngram": 3}, {"ngram_range": (2, 3)}),
        ({"text_stop_words": ("Rust",)}, {"stop_words": ["rust"]}),
        (
            {"text_max_ngram": 2, "text_min_share": 0.075, "text_max_share": 0.5},
            {"ngram_range": (1, 2), "min_df": 0.075, "max_df": 0.5},
        ),
    ],
)
def test_text_encoding_matches_sklearn(mixed, options, sklearn_options):
    from sklearn.feature_extraction.text import TfidfVectorizer

    frame = mixed.frame[["remark"]]
    texts = frame["remark"].fillna("")
    preprocessor, _ = fit_preprocessor(
        frame.iloc[:300], mixed.kinds, PreprocessingOptions(text_terms=999, **options)
    )
    vectorizer = TfidfVectorizer(**{"min_df": 2} | sklearn_options)
    expected = vectorizer.fit(texts.iloc[:300]).transform(texts).toarray()
    assert_allclose(preprocessor.transform(frame), expected, atol=1e-12)
    assert preprocessor.has_vocabulary


def test_textbook_idf_weights_can_be_negative(table_of):
    table = table_of({"t": ["all two", "all two", "all", "all"]}, text=["t"])
    weights = np.log([4 / 5, 4 / 3])
    row = fit_table(table, text_idf="textbook").transform(table.frame)[0]
    assert_allclose(row, weights / np.hypot(*weights))


def test_vocabulary_is_truncated_to_memory_budget_with_note(table_of):
    table = table_of({"t": [f"common word{row // 2}" for row in range(1000)]}, text=["t"])
    with use_device(Device("phone", 6_400_000)):
        preprocessor, notes = fit_preprocessor(
            table.frame, table.kinds, PreprocessingOptions(text_terms=5000)
        )
    assert len(preprocessor.terms) == 100
    assert "t: common" in get_term_names(preprocessor)
    assert "no room" in notes[0].text


def test_matrix_over_memory_budget_is_rejected_with_valid_fixes(table_of):
    table = table_of({"c": [f"level {row % 50}" for row in range(1000)]})
    with use_device(Device("phone", 100_000)):
        with pytest.raises(StudioError, match="“c”") as error:
            fit_table(table)
        assert [len(fit_table(table, **fix.changes).terms) for fix in error.value.fixes] == [9, 1]


def test_too_many_terms_are_rejected(table_of):
    table = table_of({name: [f"v{row}" for row in range(4000)] for name in "abc"})
    with pytest.raises(StudioError, match="11,997 terms"):
        fit_table(table, max_levels=5000)


def test_each_dropped_row_is_counted_once(table_of):
    table = table_of({"x": [np.nan, np.nan, 1, 2, 3], "c": [None, "a", None, "a", "b"]})
    drop_options = PreprocessingOptions(missing_numbers="drop", missing_categories="drop")
    usable, notes = find_usable_rows(table.frame, table.kinds, drop_options)
    assert usable.tolist() == [False, False, False, True, True]
    assert [note.text[:15] for note in notes] == ["Left out 2 rows", "Left out 1 row "]
    assert find_usable_rows(table.frame, table.kinds, PreprocessingOptions())[0].all()
    with pytest.raises(StudioError, match="Every row"):
        find_usable_rows(table.frame.iloc[:2], table.kinds, drop_options)


@pytest.mark.parametrize(
    ("index", "change"),
    [
        (0, {"scaler": {"offset": 0, "scale": 0}}),
        (1, {"missing_slot": 99}),
        (1, {"shares": [1]}),
        (2, {"weekday_shares": []}),
        (3, {"weights": []}),
    ],
)
def test_invalid_encoder_fails_validation(mixed, index, change):
    serialized = msgspec.to_builtins(fit_table(mixed))
    serialized["encoders"][index].update(change)
    with pytest.raises(msgspec.ValidationError, match="expected"):
        msgspec.convert(serialized, Preprocessor)


@pytest.mark.parametrize(
    "options",
    [{"scale_min": 1}, {"text_min_ngram": 2}, {"text_min_share": 0.5, "text_max_share": 0.4}],
)
def test_reversed_ranges_are_rejected(options):
    with pytest.raises(StudioError):
        PreprocessingOptions(**options)


@pytest.mark.skipif(sys.platform == "emscripten", reason="needs a fresh process")
def test_preprocessing_imports_no_heavy_dependencies():
    script = """
import sys, regstudio.prediction.preprocessing.options, regstudio.prediction.options.split
assert "numpy" not in sys.modules
import regstudio.prediction.preprocessing.target, regstudio.training.splitting.split
import regstudio.training.data_checks, regstudio.data.statistics
assert not {"scipy", "sklearn"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
