"""Tests that only out-of-distribution rows are flagged, with a status and a reason."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.data.examples import CONCRETE, PENGUINS


def train_linear_model(frame, **options):
    return regstudio.train(frame, "y", "linear", **options).model


def train_on_all_rows(frame, **options):
    return train_linear_model(frame, split=(100, 0, 0), split_by="random", **options)


def make_correlated_frame(seed=0, noise_column_count=0):
    """Return a frame with correlated `a` and `b`, a random `y` and independent noise columns."""
    noise = np.random.default_rng(seed).normal(size=(3 + noise_column_count, 800))
    noise_columns = {f"idle{j}": noise[3 + j] for j in range(noise_column_count)}
    return pd.DataFrame(
        {"a": noise[0], "b": noise[0] + 0.2 * noise[1], "y": noise[2], **noise_columns}
    )


@pytest.mark.parametrize("example", [CONCRETE, PENGUINS], ids=lambda example: example.file)
def test_under_5_percent_of_holdout_rows_are_flagged(example):
    table, flagged = regstudio.read_table(example.path), []
    for seed in range(25):
        run = regstudio.train(
            table, example.target, "linear", seed=seed, split=(70, 15, 15), split_by="random"
        )
        dataset = run.outcomes.dataset
        holdout_inputs = dataset.get_inputs(
            np.r_[dataset.parts["validation"], dataset.parts["test"]]
        )
        flagged += (run.model.predict(holdout_inputs).status != "ok").tolist()
    assert np.mean(flagged) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_correlation_violation_is_flagged_and_named_despite_noise_columns(seed):
    frame = make_correlated_frame(seed, noise_column_count=8)
    results = train_linear_model(frame).predict(frame[:20].assign(a=1.0, b=-1.0))
    is_detected = results.reason.str.endswith("“a” and “b”") & (
        results.status == "unusual combination"
    )
    assert is_detected.mean() >= 0.9


def test_rows_between_clusters_are_flagged():
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0, 0], [0, 10, 1], [10, 0, 2]])[rng.integers(3, size=120)]
    frame = pd.DataFrame(corners + rng.normal(0, 0.5, (120, 3)), columns=["a", "b", "y"])
    results = train_on_all_rows(frame).predict(pd.DataFrame({"a": [10, 5, 10], "b": [10, 0, 0]}))
    assert results.status.tolist() == ["unusual combination", "outside range", "ok"]
    assert results.reason.iloc[1] == "“a” is in a gap between the training values"


def test_range_check_tolerates_small_excess_but_not_sign_change():
    model = train_linear_model(
        pd.DataFrame({"a": np.arange(101.0), "y": np.arange(101) % 7}), split=(100, 0, 0)
    )
    status = model.predict(pd.DataFrame({"a": [101, 103, -0.5, None]})).status
    assert status.tolist() == ["ok", "outside range", "outside range", "imputed"]


def test_novelty_score_depends_only_on_training_features():
    frame = make_correlated_frame()
    run = regstudio.train(frame, "y", "linear", split=(70, 15, 15), split_by="random")
    modified_frame = frame.assign(y=1e6 * frame.y**2)
    modified_frame.loc[~frame.index.isin(run.outcomes.dataset.parts["train"]), "a"] = 99.0
    expected, actual = (
        model.pipeline.novelty.score_samples(model.pipeline.preprocessor, frame)
        for model in (
            run.model,
            train_linear_model(modified_frame, split=(70, 15, 15), split_by="random"),
        )
    )
    assert expected == pytest.approx(actual)
    assert run.model.training_data_held == []


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
def test_one_class_svm_respects_nu_round_trips_and_discloses_rows(kernel):
    model = train_linear_model(
        make_correlated_frame(), novelty="one_class_svm", novelty_kernel=kernel, novelty_nu=0.2
    )
    loaded, new_rows = regstudio.Model.from_bytes(model.to_bytes()), make_correlated_frame(1)
    pd.testing.assert_frame_equal(loaded.predict(new_rows), model.predict(new_rows))
    assert 0.1 < (loaded.predict(new_rows).status == "unusual combination").mean() < 0.26
    assert loaded.training_data_held == ["training rows"]


@pytest.mark.parametrize("novelty", ["clusters", "one_class_svm"])
def test_novelty_distance_is_1_at_the_threshold_and_grows_linearly(novelty):
    pipeline = train_on_all_rows(make_correlated_frame(), novelty=novelty).pipeline
    offsets = np.r_[np.linspace(0, 5, 2001), 100, 200]
    frame = pd.DataFrame({"a": offsets, "b": -offsets})
    distance = pipeline.novelty.compute_distance(pipeline.preprocessor, frame)
    is_outlier = pipeline.novelty.detect_outliers(pipeline.preprocessor, frame)
    assert (distance > 1).tolist() == is_outlier.tolist()
    assert distance[0] == 1
    assert distance[is_outlier].min() < 1.02
    assert distance[-1] / distance[-2] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("kind", ["date", "number"])
def test_later_time_has_an_excess_but_no_flag(kind):
    def make_rows(days):
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D") if kind == "date" else days
        return pd.DataFrame({"time": times, "a": np.sin(days), "b": np.cos(3 * days)})

    frame = make_rows(np.arange(200.0)).assign(y=np.arange(200) % 7)
    options = {"split_by": "time", "split_column": "time"} if kind == "number" else {}
    model = train_linear_model(frame, features=["time", "a", "b"], split=(100, 0, 0), **options)
    new_rows = make_rows(np.array([-500.0, 100, 2000])).assign(a=frame.a[5], b=frame.b[5])
    assert model.predict(new_rows).status.tolist() == ["outside range", "ok", "ok"]
    excess = model.pipeline.preprocessor.compute_excess(new_rows)["time"]
    assert excess[1:] == pytest.approx([0, (2000 - 1.02 * 199) / np.arange(200).std()])


def test_new_groups_are_rarely_flagged():
    rng = np.random.default_rng(0)

    def make_rows(group_count):
        inputs = rng.normal(size=(group_count, 3)).repeat(8, axis=0)
        frame = pd.DataFrame(np.c_[inputs, rng.normal(size=(len(inputs), 2))], columns=[*"abcdy"])
        return frame.assign(group=np.arange(len(frame)) // 8)

    options = {"split": (100, 0, 0), "split_by": "group", "split_column": "group"}
    models = [train_linear_model(make_rows(12), features=[*"abcd"], **options) for _ in range(10)]
    assert np.mean([model.predict(make_rows(50)).status != "ok" for model in models]) < 0.05


@pytest.mark.parametrize(("rare_text_count", "expected"), [(0, "unknown words"), (20, "ok")])
def test_text_without_a_known_word_is_flagged_unless_ordinary(rare_text_count, expected):
    notes = ["worn bearing", "blocked filter", "cracked housing"] * 20
    notes += [f"part{index} fault{index}" for index in range(rare_text_count)]
    frame = pd.DataFrame({"notes": notes, "y": np.arange(len(notes)) % 3})
    model = train_on_all_rows(frame, kinds={"notes": "text"})
    new_rows = pd.DataFrame({"notes": ["seized spindle", "seized bearing", "!", None]})
    assert model.predict(new_rows).status.tolist() == [expected, "ok", "ok", "imputed"]
    masks = model.pipeline.preprocessor.find_unknown_values(new_rows)
    assert masks["notes"].tolist() == [expected != "ok", False, False, True]
