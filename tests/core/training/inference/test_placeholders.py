"""Tests of placeholder detection, and of the checks that stop training."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.training import dataset
from regstudio.training.data_checks import check_data_quality
from regstudio.training.inference.placeholders import find_placeholders

SPLIT = {"split": (100, 0, 0)}


def make_frame(codes=(), row_count=40):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, row_count)
    y = (300 + 100 * x + rng.normal(0, 5, row_count)).round(1)
    y[: len(codes)] = codes
    return pd.DataFrame({"x": x, "y": y})


@pytest.mark.parametrize(
    "codes",
    [
        *([code] for code in (-888, -999, 9999, -9999.9, 8888, -1, 9.9e37)),
        *([-200] * 3, [5000] * 4, [-999, -888], [8888, 9999], [-1, 9999]),
    ],
)
@pytest.mark.parametrize("row_count", [12, 200])
def test_codes_are_found(codes, row_count):
    assert find_placeholders(make_frame(codes, row_count).y.to_numpy()) == sorted(set(codes))


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng: rng.lognormal(4, 1.5, 30).round(),
        lambda rng: (10 * rng.pareto(1, 30)).round(),
        lambda rng: np.where(rng.random(30) < 0.6, 0, rng.normal(500, 20, 30)),
        lambda rng: np.minimum(rng.lognormal(13, 2, 30), 5e6),
        lambda rng: rng.poisson(3, 30) - 1.0,
        lambda rng: rng.choice([0.0, 1, 10, 100, 1000], 30),
        lambda rng: np.append(rng.normal(50, 5, 29), 731.4),
    ],
    ids=["lognormal", "pareto", "zero-inflated", "capped", "from -1", "doses", "outlier"],
)
def test_real_extremes_are_rarely_reported(draw_values):
    rng = np.random.default_rng(0)
    assert sum(bool(find_placeholders(draw_values(rng))) for _ in range(200)) <= 2


def test_target_placeholder_stops_training_until_either_fix_is_applied():
    frame = make_frame([-999999.9, -888, -888])
    with pytest.raises(regstudio.StudioError, match=r"-999999\.9 or -888 in 3 rows") as error:
        regstudio.train(frame, "y", "linear", **SPLIT)
    missing, real = (
        regstudio.train(frame, "y", "linear", **SPLIT, **fix.changes) for fix in error.value.fixes
    )
    assert missing.model.coefficients().loc["x", "estimate"] == pytest.approx(100, abs=2)
    assert (missing.model.record.fitted_rows, real.model.record.fitted_rows) == (37, 40)
    assert not [note for note in real.notes if note.severity == "critical"]
    assert regstudio.train(frame, **real.model.record.recipe).model.id == real.model.id


def test_accepting_one_value_does_not_accept_another():
    with pytest.raises(regstudio.StudioError, match="is 9999 in 1 row"):
        regstudio.train(make_frame([-999, 9999]), "y", "linear", real_values=[-999], **SPLIT)


def test_class_label_is_not_a_placeholder():
    frame = make_frame().assign(y=[1, 2, 3, 999] * 10)
    model = regstudio.train(frame, "y", "logistic", target_kind="class", **SPLIT).model
    assert "999" in model.labels.names


def test_saved_model_with_placeholder_can_be_reopened(monkeypatch):
    frame = make_frame([-999])
    with monkeypatch.context() as patch:
        patch.setattr(dataset, "require_learnable_targets", lambda *_: None)
        model = regstudio.train(frame, "y", "linear", **SPLIT).model
    assert regstudio.Run.reopen(model, frame).predictions("train")["actual"].min() == -999


def test_constant_target_stops_training():
    with pytest.raises(regstudio.StudioError, match="same value"):
        regstudio.train(make_frame().assign(y=7.5), "y", "linear", **SPLIT)


def test_target_that_is_constant_in_usable_rows_stops_training():
    frame = make_frame().assign(y=[1.0, 2] + [7.5] * 38, weight=[0, 0] + [1] * 38)
    with pytest.raises(regstudio.StudioError, match="same value"):
        regstudio.train(frame, "y", "network", weights="weight", **SPLIT)


def test_training_reports_every_critical_finding_of_inspection():
    frame = make_frame(row_count=8).assign(copy=lambda rows: rows.y)
    findings = check_data_quality(regstudio.read_table(frame), "y", ["x", "copy"])
    critical = [note for note in findings if note.severity == "critical"]
    notes = regstudio.train(frame, "y", "ridge", features=["x", "copy"], **SPLIT).notes
    assert len(critical) == 2
    assert all(note in notes for note in critical)
