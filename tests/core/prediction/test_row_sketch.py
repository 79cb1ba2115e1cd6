"""Tests of the detection of training rows in later files."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.prediction import row_sketch
from regstudio.prediction.row_sketch import build_row_sketch, estimate_learnt_rows
from regstudio.review.monitoring.views import build_monitoring_blocks

SPLIT = {"split": (100, 0, 0)}


def make_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    return pd.DataFrame(
        {
            "x": x,
            "site": rng.choice(["North", "South"], row_count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(row_count), "h"),
            "y": 2 * x + rng.normal(size=row_count),
        }
    )


def sketch_frame(frame):
    return build_row_sketch(frame.drop(columns="y"), frame["y"])


def count_rows(sketch, frame):
    return estimate_learnt_rows(sketch, frame.drop(columns="y"), frame["y"])


TRAINING, LATER = make_frame(200, 0), make_frame(200, 1)


@pytest.fixture(scope="module")
def model():
    trained = regstudio.train(TRAINING, "y", "ridge", **SPLIT).model
    return regstudio.Model.from_bytes(trained.to_bytes())


@pytest.mark.parametrize(("learnt", "new"), [(200, 0), (5, 0), (60, 140), (0, 200)])
def test_estimate_is_near_true_count(learnt, new):
    frame = pd.concat([TRAINING[:learnt], LATER[:new]])
    assert count_rows(sketch_frame(TRAINING), frame) == pytest.approx(learnt, rel=0.2)


def test_single_match_is_weak_evidence():
    sketch = sketch_frame(make_frame(3000, 0))
    later = make_frame(20_000, 1)
    hashes = row_sketch._hash_rows(later.drop(columns="y"), later["y"])[1]
    assert row_sketch._count_matches(sketch.filters, hashes).match_rate == pytest.approx(1 / 8, 0.1)
    assert count_rows(sketch, make_frame(3000, 0)[:1]) == 0


def test_large_table_is_sampled(monkeypatch):
    monkeypatch.setattr(row_sketch, "MAX_SKETCHED_ROWS", 1000)
    frame = make_frame(10_000, 0)
    sketch = sketch_frame(frame)
    assert len(sketch.filters[0].bits) < 650
    mixed_frame = pd.concat([frame[:2000], make_frame(2000, 1)])
    assert count_rows(sketch, mixed_frame) == pytest.approx(2000, rel=0.15)


def test_bits_are_the_same_on_every_platform():
    frame = pd.DataFrame(
        {
            "x": [0.1, np.nan, -0.0, 1e300],
            "site": ["Süd", None, "7", "b"],
            "day": pd.to_datetime(["2040-01-01", None, "1960-05-06", "2024-02-29"]),
            "y": [1.5, 2, 3, 4],
        }
    )
    assert sketch_frame(frame).filters[0].bits.hex() == "f2444a"


@pytest.mark.parametrize("row_count", [30, 300, 3000])
def test_chance_duplicates_of_discrete_table_are_not_reported(row_count):
    rng = np.random.default_rng(0)

    def draw_frame(size):
        frame = pd.DataFrame(rng.poisson(1.5, (size, 3)), columns=[*"abc"])
        return frame.assign(y=frame.a + rng.integers(0, 2, size))

    assert not any(
        count_rows(sketch_frame(draw_frame(row_count)), draw_frame(500)) for _ in range(20)
    )


def test_replicate_of_factorial_design_with_equal_grades_is_not_reported():
    frame = pd.DataFrame(product(range(3), repeat=3), columns=[*"abc"])
    frame["y"] = np.where(frame.a + frame.b > 2, "pass", "fail")
    assert count_rows(sketch_frame(frame), frame) == 0
    frame["y"] = np.random.default_rng(0).normal(size=27)
    assert count_rows(sketch_frame(frame), frame) == 27


def test_calibration_refuses_training_rows_in_another_format(model):
    frame = pd.concat([TRAINING[:100], LATER[:50]]).sample(frac=1, random_state=0)
    text = io.StringIO()
    frame.assign(batch=7).iloc[:, ::-1].to_csv(text, sep=";", decimal=",", float_format="%.12g")
    with pytest.raises(regstudio.StudioError, match=r"about (9\d|10\d) rows that this model was"):
        model.calibrated(text.getvalue().encode())
    calibrated = model.calibrated(LATER)
    with pytest.raises(regstudio.StudioError, match="about 50 rows"):
        calibrated.calibrated(TRAINING[:50])


def test_monitoring_does_not_pass_on_training_rows(model):
    result = regstudio.monitor(TRAINING[50:], model)
    assert result.fired == ["learnt_rows"]
    assert "passed" not in {check.state for check in result.record.triggers}
    assert result.notes[0].severity == "critical"
    assert "about 150 of these 150 rows" in result.notes[0].text
    assert result.blocks().count(result.notes[0]) == 1
    assert result.notes[0] in build_monitoring_blocks(result.record)
    assert regstudio.monitor(LATER, model).fired == []


def test_candidate_cannot_win_on_its_training_rows(model):
    candidate = regstudio.train(LATER, "y", "tree", {"depth": 12, "min_leaf": 1}, **SPLIT).model
    change = regstudio.monitor(LATER[1:], model, candidate).record.change
    assert change.differences["rmse"].high < 0
    assert (change.verdict, change.learnt_rows) == ("unclear", 199)


def test_numeric_levels_are_recognised():
    frame = TRAINING.assign(y=TRAINING.y.round().clip(-1, 1))
    model = regstudio.train(frame, "y", "logistic", target_kind="class", **SPLIT).model
    assert regstudio.monitor(frame[:80], model).record.learnt_rows == 80


def test_continued_network_recognises_rows_of_ancestors():
    options, model = {"settings": {"epochs": 2}, **SPLIT}, None
    for frame in (TRAINING, LATER, make_frame(100, 2)):
        model = regstudio.train(frame, "y", "network", parent=model, **options).model
    assert regstudio.monitor(TRAINING[:90], model).record.learnt_rows > 60
    assert regstudio.monitor(make_frame(200, 3), model).record.learnt_rows == 0


def test_model_without_sketch_recognises_its_whole_table(model):
    assert "row_sketch" not in model.description()
    assert regstudio.monitor(TRAINING, model.amended(row_sketch=None)).fired == ["learnt_rows"]
