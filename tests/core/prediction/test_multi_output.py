"""Tests of multi-output models, sample weights and warm starts."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import Model, Run, StudioError
from regstudio.data.examples import PUMP
from regstudio.interfaces.cli import main

TARGETS = ["head_m", "power_kw"]
FAST_SETTINGS = {"hidden": [16], "epochs": 12, "learning_rate": 0.01, "activation": "tanh"}
PUMP_FRAME = pd.read_csv(PUMP.path)
OLD_ROWS, NEW_ROWS = PUMP_FRAME[:300], PUMP_FRAME[300:]


@cache
def get_pump_run():
    return regstudio.train(OLD_ROWS, TARGETS, settings=FAST_SETTINGS, transform="log", folds=2)


def predict_points(model, rows=NEW_ROWS):
    return model.predict(rows).filter(like="prediction")


def test_each_target_has_separate_scores_and_calibrated_intervals():
    model = Model.from_bytes(get_pump_run().model.to_bytes())
    results, reopened = model.predict(NEW_ROWS), Run.reopen(model, OLD_ROWS)
    assert model.features == list(PUMP_FRAME)[:4]
    for target in TARGETS:
        prediction, lower, upper = results.filter(like=target).to_numpy().T
        assert np.std(prediction - NEW_ROWS[target]) < 0.25 * NEW_ROWS[target].std()
        assert 0.91 < ((lower <= NEW_ROWS[target]) & (NEW_ROWS[target] <= upper)).mean() < 0.99
        run = reopened.output(target)
        actual, predicted = run.predictions()[["actual", "prediction"]].to_numpy().T
        assert set(actual) <= set(OLD_ROWS[target])
        rmse = np.sqrt(np.mean((actual - predicted) ** 2))
        assert run.metrics["test"]["rmse"] == pytest.approx(rmse)
        assert 0.5 < run.metrics["cross_validation"]["rmse"] / rmse < 2.5
        single_output_model = Model.from_bytes(run.model.to_bytes())
        np.testing.assert_array_equal(single_output_model.predict(NEW_ROWS).upper, upper)
        assert Run.reopen(single_output_model, OLD_ROWS).predictions().equals(run.predictions())


def test_recipe_reproduces_network():
    assert (
        regstudio.train(OLD_ROWS, **get_pump_run().model.record.recipe).model.id
        == get_pump_run().model.id
    )


def test_row_missing_any_target_is_dropped():
    frame = OLD_ROWS.assign(power_kw=OLD_ROWS.power_kw.mask(OLD_ROWS.index < 5))
    run = regstudio.train(frame, TARGETS, settings={"epochs": 1}, interval="uncorrected")
    assert any("5 rows" in note.text and "power_kw" in note.text for note in run.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest"}, "Only a neural network"),
        ({"search": "random"}, "one target"),
        ({"features": ["power_kw"]}, "cannot also be a feature"),
        ({"target": ["head_m", "head_m"]}, "twice"),
        ({"settings": {"output": "sigmoid"}}, "only from 0 to 1"),
        ({"settings": {"epochs": 0}}, "at least one epoch"),
        ({"target": "head_m", "model": "linear", "weights": "power_kw"}, "would ignore"),
        ({"data": OLD_ROWS.assign(w=OLD_ROWS.index - 1), "weights": "w"}, "none in line 1"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(StudioError, match=message):
        regstudio.train(**{"data": OLD_ROWS, "target": TARGETS, **options})


def test_submit_requires_single_output():
    with pytest.raises(StudioError, match="one target at a time"):
        get_pump_run().model.submit()


def test_sample_weights_shift_predictions_to_weighted_mean():
    is_high = OLD_ROWS.index % 2
    frame = OLD_ROWS.assign(y=10.0 * is_high, w=1 + 8 * is_high)[["speed_rpm", "y", "w"]]
    run = regstudio.train(frame, "y", "network", FAST_SETTINGS, weights="w", interval="uncorrected")
    assert run.model.features == ["speed_rpm"]
    assert run.model.predict(NEW_ROWS).prediction.mean() == pytest.approx(9, abs=0.5)


def test_warm_start_with_zero_epochs_preserves_predictions():
    parent = get_pump_run().model
    child = regstudio.train(NEW_ROWS * 1.1, parent=parent, settings={"epochs": 0}).model
    assert predict_points(child).equals(predict_points(parent))
    assert child.id != parent.id
    assert [ancestor.id for ancestor in child.record.parents] == [parent.id]
    assert (child.predict(NEW_ROWS * 1.1).status == "outside range").sum() < 3


def test_warm_start_fits_new_rows_and_resets_approval():
    parent = get_pump_run().output("head_m").submit(owner="The owner", intended_use="A test")
    shifted_rows = NEW_ROWS.assign(head_m=0.7 * NEW_ROWS.head_m)
    run = regstudio.train(shifted_rows, parent=parent)
    assert run.metrics["test"]["rmse"] < 0.3 * np.mean(NEW_ROWS.head_m - shifted_rows.head_m)
    assert run.metrics["test"]["coverage"] > 0.85
    assert (parent.approval.get_state(), run.model.approval.get_state()) == (
        "under review",
        "draft",
    )
    before, after = (model.pipeline.preprocessor for model in (parent, run.model))
    assert before.terms == after.terms


def test_parent_training_rows_are_excluded_from_calibration():
    run = regstudio.train(OLD_ROWS, parent=get_pump_run().model, settings={"epochs": 1})
    assert len(run.model.pipeline.calibration.scores) == run.metrics["validation"]["rows"]
    child = regstudio.train(NEW_ROWS, parent=get_pump_run().model, settings={"epochs": 0}).model
    with pytest.raises(StudioError, match="was trained on"):
        child.calibrated(OLD_ROWS)


@pytest.mark.parametrize(
    "options",
    [{"settings": {"hidden": [8]}}, {"transform": "none"}, {"scaling": "none"}, {"seed": 2}],
)
def test_warm_start_rejects_changes_to_inherited_options(options):
    with pytest.raises(StudioError, match="keeps its own"):
        regstudio.train(OLD_ROWS, parent=get_pump_run().model, **options)


@pytest.mark.cpython_only
def test_cli_trains_continues_reviews_and_extracts_output(tmp_path, capsys):
    parent_path, child_path, output_path = (str(tmp_path / name) for name in "abc")
    train_arguments = ["train", str(PUMP.path), "--set", "epochs=1"]
    assert main([*train_arguments, "--target", ",".join(TARGETS), "--out", parent_path]) == 0
    assert main([*train_arguments, "--continue", parent_path, "--out", child_path]) == 0
    assert "(continued) for power_kw" in capsys.readouterr().out
    assert (
        main(["review", child_path, str(PUMP.path), "--output", "power_kw", "--section", "fit"])
        == 0
    )
    assert main(["output", child_path, "power_kw", "--out", output_path]) == 0
    assert regstudio.load(output_path).targets == ["power_kw"]
