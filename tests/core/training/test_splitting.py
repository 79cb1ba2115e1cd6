from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regstudio.base.errors import StudioError
from regstudio.base.settings import parse_settings
from regstudio.base.splitmix import draw_permutation
from regstudio.prediction.options.split import SplitOptions
from regstudio.prediction.preprocessing.fitting import fit_preprocessor
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.training.splitting.keys import find_regimes
from regstudio.training.splitting.preview import build_split_preview
from regstudio.training.splitting.split import split_rows

pytestmark = pytest.mark.usefixtures("fixed_memory_budget")


def split_frame(frame, seed=1, **options):
    options = {"split": (70, 15, 15)} | options
    return split_rows(frame, parse_settings(SplitOptions, options), seed, list(frame.columns))


def split_by_key(method, keys, seed=1, **options):
    return split_frame(
        pd.DataFrame({"key": keys}), seed, split_by=method, split_column="key", **options
    )


def get_part_sizes(split):
    return [len(rows) for rows in split.parts.values()]


def make_constant_frame(row_count):
    return pd.DataFrame({"x": np.zeros(row_count)}, index=np.zeros(row_count))


def test_permutation_matches_pure_python_splitmix64():
    def mix_bits(state):
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    draws = [
        mix_bits((mix_bits(mix_bits(7)) + 0x9E3779B97F4A7C15 * step) % 2**64)
        for step in range(1, 101)
    ]
    assert draw_permutation(100, 7).tolist() == sorted(range(100), key=draws.__getitem__)


@pytest.mark.parametrize(
    ("row_count", "percentages", "expected"),
    [
        (1000, (70, 15, 15), [700, 150, 150]),
        (10, (100, 0, 0), [10, 0, 0]),
        (10, (80, 0, 20), [8, 0, 2]),
        (3, (98, 1, 1), [1, 1, 1]),
        (5, (1, 1, 98), [1, 1, 3]),
    ],
)
def test_random_split_partitions_rows_by_percentage(row_count, percentages, expected):
    split = split_frame(make_constant_frame(row_count), split=percentages)
    assert get_part_sizes(split) == expected
    assert sorted(np.concatenate(list(split.parts.values()))) == list(range(row_count))
    assert split.is_exchangeable


def test_test_set_membership_is_uniform_over_rows():
    frame = make_constant_frame(20)
    test_rows = np.concatenate([split_frame(frame, seed).parts["test"] for seed in range(1000)])
    assert_allclose(np.bincount(test_rows), 150, atol=40)


def test_holdout_rows_affect_neither_split_nor_preprocessing(mixed):
    def fit_on_training_rows(frame):
        return fit_preprocessor(
            frame.iloc[split_frame(frame).parts["train"]], mixed.kinds, PreprocessingOptions()
        )

    source_rows = np.zeros(len(mixed.frame), int)
    train_rows = split_frame(mixed.frame).parts["train"]
    source_rows[train_rows] = train_rows
    assert fit_on_training_rows(mixed.frame.iloc[source_rows]) == fit_on_training_rows(mixed.frame)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", ["group", "regime_holdout", "time", "regime"])
def test_parts_folds_and_holdouts_respect_groups_and_time(method, seed):
    rng = np.random.default_rng(seed)
    keys = rng.permutation(np.repeat(np.arange(25.0), rng.geometric(0.1, 25).tolist()))
    split = split_by_key(method, keys, seed)
    train, validation, test = split.parts.values()
    assert sorted([*train, *validation, *test]) == list(range(len(keys)))
    folds = split.make_folds(train, 4, seed)
    inner_splits = [*folds, split.split_holdout(train, 0.2, seed)]
    assert len(folds) == 4
    assert all(
        set(fit_rows) | set(holdout_rows) <= set(train) for fit_rows, holdout_rows in inner_splits
    )
    for fit_rows, holdout_rows in [
        (train, validation),
        (train, test),
        (validation, test),
        *inner_splits,
    ]:
        assert min(len(fit_rows), len(holdout_rows)) > 0
        assert not set(fit_rows) & set(holdout_rows)
        if method == "time":
            assert keys[fit_rows].max() < keys[holdout_rows].min()
        elif method != "regime":
            assert not set(keys[fit_rows]) & set(keys[holdout_rows])
    if method != "time":
        assert sorted(np.concatenate([holdout_rows for _, holdout_rows in folds])) == train.tolist()
    assert split.is_exchangeable == (method == "regime")


def test_regime_split_is_stratified():
    keys = np.repeat([0, 1, 2], [700, 260, 40])
    split = split_by_key("regime", keys)
    assert_allclose(np.bincount(keys[split.parts["test"]]), [105, 39, 6], atol=1)
    for _, holdout_rows in split.make_folds(split.parts["train"], 7, 1):
        assert_allclose(np.bincount(keys[holdout_rows]), [70, 26, 4], atol=1)


def test_dominant_group_is_in_training_set_and_other_groups_vary_with_seed():
    keys = np.repeat(np.arange(11), [700] + [30] * 10)
    splits = [split_by_key("group", keys, seed) for seed in range(8)]
    assert all(0 in keys[split.parts["train"]] for split in splits)
    assert len({tuple(split.parts["test"]) for split in splits}) > 4


def test_fold_count_is_limited_by_group_count():
    split = split_by_key("group", list("aabbcc"), split=(100, 0, 0))
    assert len(split.make_folds(np.arange(6), 5, 1)) == 3
    with pytest.raises(StudioError, match="at least two groups"):
        split.split_holdout(np.arange(2), 0.5, 1)


def test_spelling_variants_and_missing_keys_each_form_one_group():
    split = split_by_key("group", ["Rig A", "rig a ", "B", None, None, "C"])
    assert split.groups.tolist() == ["Rig A", "Rig A", "B", "(missing)", "(missing)", "C"]
    assert "empty in 2 rows" in split.notes[1].text


def test_explicitly_assigned_part_contains_only_assigned_groups():
    keys = np.repeat(np.arange(20.0), 5)
    split = split_by_key("group", keys, assign={"3": "test", "4": "train"})
    assert set(keys[split.parts["test"]]) == {3}
    assert 4 in keys[split.parts["train"]]
    assert get_part_sizes(split) == [80, 15, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assign": {"z": "test"}}, "no source or regime “z”"),
        ({"assign": {"a": "test"}, "split": (80, 20, 0)}, "share of the split is zero"),
        ({"assign": dict.fromkeys("abc", "test"), "split": (80, 0, 20)}, "left for training"),
    ],
)
def test_invalid_assignments_are_rejected(options, message):
    with pytest.raises(StudioError, match=message):
        split_by_key("group", list("abc"), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"split": (0.8, 0.1, 0.1)},
        {"split": (80, 20)},
        {"split": (0, 50, 50)},
        {"split": ()},
        {"split_by": "group"},
        {"split_by": "time"},
        {"split_by": "regime"},
        {"split_by": "group", "split_column": "pair"},
        {
            "split_by": "group",
            "split_column": "three",
            "assign": {"a": "train", "c": "test"} | {"b": "test"},
        },
    ],
)
def test_split_errors_offer_valid_fixes(table_of, options):
    dates = pd.date_range("2020", periods=30)
    columns = {"three": list("abc") * 10, "x": range(30), "when": dates, "pair": [0, 1] * 15}
    frame = table_of(columns).frame
    with pytest.raises(StudioError) as error:
        split_frame(frame, **options)
    assert error.value.fixes
    for fix in error.value.fixes:
        assert sum(get_part_sizes(split_frame(frame, **options | fix.changes))) == 30


def test_rows_with_missing_time_are_dropped_and_counted():
    dates = pd.to_datetime(["2021-01-02", None, "2020-12-31", "2021-02-01"])
    split = split_by_key("time", dates)
    assert [rows.tolist() for rows in split.parts.values()] == [[2], [0], [3]]
    assert "Left out 1 row" in split.notes[0].text


def test_time_split_rejects_text_column():
    with pytest.raises(StudioError, match="dates or numbers"):
        split_by_key("time", ["1/2/2020", "2/1/2020", "3/1/2020"])


def test_holdout_supports_rows_from_separate_file():
    split = split_by_key("time", np.arange(10.0), split=(100, 0, 0))
    split = replace(split, parts=split.parts | {"validation": np.arange(10, 20)})
    fit_rows, holdout_rows = split.split_holdout(split.parts["validation"], 0.3, 1)
    assert (len(fit_rows), len(holdout_rows)) == (7, 3)


def test_regime_detection_is_invariant_to_column_scale():
    true_regimes = np.repeat([0, 1, 2], [300, 200, 100])
    points = np.array([[0, 0], [0, 9], [9, 0]])[true_regimes] + np.random.default_rng(0).normal(
        size=(600, 2)
    )
    frame = pd.DataFrame(points * [1e6, 1e-3], columns=["pa", "m"])
    labels, centroids = find_regimes(frame, ["pa", "m"], 3, 1)
    assert labels.tolist() == [f"Regime {regime + 1}" for regime in true_regimes]
    assert_allclose([row[2:] for row in centroids.rows], frame.groupby(true_regimes).mean())

    options = SplitOptions(
        split=(70, 15, 15), split_by="regime_holdout", regimes=3, assign={"Regime 2": "test"}
    )
    split = split_rows(frame.assign(y=np.arange(600) % 2), options, 1, ["pa", "m"])
    assert_array_equal(split.parts["test"], np.flatnonzero(true_regimes == 1))
    assert split.centroids == centroids


def test_more_regimes_than_distinct_rows_are_rejected():
    with pytest.raises(StudioError, match="only 2 distinct"):
        find_regimes(pd.DataFrame({"x": [1.0, 2.0] * 9}), ["x"], 3, 1)


def test_preview_summarises_each_part():
    split = split_by_key("time", np.arange(100.0), split=(80, 0, 20))
    table, figure = build_split_preview(split, np.arange(100.0))
    assert [row[:6] for row in table.rows] == [
        ["Training", 80, 80, 0, 39.5, 79],
        ["Test", 20, 20, 80, 89.5, 99],
    ]
    assert [series.name for series in figure.series] == ["Training", "Test"]
    table, _ = build_split_preview(split, pd.Series(["low"] * 90 + ["high"] * 10))
    assert [row[3:] for row in table.rows] == [[100, 0], [50, 50]]
