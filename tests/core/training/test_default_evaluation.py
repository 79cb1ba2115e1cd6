"""The default evaluation: folds give the scores, and the model then learns from every row."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from simulated_tables import simulate_drift, simulate_independent, simulate_lots

FRAME = simulate_independent(0, 80)[0]
NETWORK = {"hidden": [16], "epochs": 30}
RECIPES = {
    "linear": {"model": "linear"},
    "search": {"model": "tree", "search": "lhs", "samples": 6},
    "auto": {"settings": {"candidates": 10, "seconds": 600}},
    "network": {"model": "network", "settings": NETWORK},
    "two targets": {"model": "network", "settings": NETWORK, "further_targets": ["x3"]},
}


def reopen_run(run, frame):
    return regstudio.Run.reopen(regstudio.Model.from_bytes(run.model.to_bytes()), frame)


def test_scores_match_least_squares_on_each_fold_and_the_model_fits_every_row():
    run = regstudio.train(FRAME, "y", "linear")
    x, y = FRAME.drop(columns="y").assign(one=1).to_numpy(), FRAME["y"].to_numpy()
    for part in ("validation", "test"):
        expected = np.full(len(y), np.nan)
        for train_rows, holdout_rows in run.outcomes.dataset.split.folds[part]:
            expected[holdout_rows] = (
                x[holdout_rows] @ np.linalg.lstsq(x[train_rows], y[train_rows])[0]
            )
        np.testing.assert_allclose(run.predictions(part)["prediction"], expected)
        assert run.metrics[part]["rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    assert run.metrics["validation"]["rmse"] != run.metrics["test"]["rmse"]
    np.testing.assert_allclose(run.model.predict(FRAME)["prediction"], x @ np.linalg.lstsq(x, y)[0])


@pytest.mark.parametrize("options", RECIPES.values(), ids=RECIPES)
def test_reopened_model_and_its_recipe_give_the_same_out_of_sample_results(options):
    run = regstudio.train(FRAME, "y", **options)
    assert run.model.record.fitted_rows == run.metrics["test"]["rows"] == len(FRAME)
    reopened = reopen_run(run, FRAME)
    for target in run.model.targets:
        for part in ("validation", "test"):
            actual = reopened.output(target).predictions(part)
            pd.testing.assert_frame_equal(actual, run.output(target).predictions(part))
    assert regstudio.train(FRAME, **run.model.record.recipe).model.id == run.model.id


@pytest.mark.parametrize("model", ["tree", "auto"])
def test_scores_allow_for_the_selection(model):
    """With pure noise, the best candidate's own score is better than any model can be."""
    options = {"search": "lhs", "samples": 15} if model == "tree" else {}
    settings = {"candidates": 9, "seconds": 600} if model == "auto" else {}
    ratios = []
    for seed in range(5):
        frame = simulate_independent(seed, 14)[0]
        frame["y"] = np.random.default_rng(seed + 50).normal(size=14)
        run = regstudio.train(frame, "y", model, settings, **options)
        best_loss = min(row[-2] for row in run.model.record.tables[0].rows)
        ratios.append(run.metrics["validation"]["rmse"] / best_loss)
    assert np.mean(ratios) > 1.02


@pytest.mark.parametrize("row_count", [600, 8_000])
@pytest.mark.parametrize("name", ["search", "auto"])
def test_separate_test_rows_of_a_larger_table_are_not_ranked_on(row_count, name):
    options = RECIPES[name] | ({"settings": {"candidates": 3}} if name == "auto" else {})
    frame = simulate_independent(0, row_count)[0]
    run = regstudio.train(frame, "y", **options)
    assert run.predictions("test").index.intersection(run.predictions("validation").index).empty
    assert run.model.record.fitted_rows == row_count
    best_loss = min(row[-2] for row in run.model.record.tables[0].rows)
    assert run.metrics["validation"]["rmse"] == pytest.approx(best_loss, rel=0.005)


def test_importance_is_measured_by_fits_that_did_not_see_the_rows():
    frame = FRAME.assign(noise=np.random.default_rng(5).normal(size=len(FRAME)))
    run = reopen_run(regstudio.train(frame, "y", "knn", {"neighbours": 1}), frame)
    importance = run.importance(seconds=600)
    assert (importance.index[0], importance["rows"].iloc[0]) == ("x1", len(frame))
    assert importance.loc["noise", "lower"] < 0 < run.importance("train").loc["noise", "lower"]


def test_folds_keep_groups_whole_and_time_in_order():
    lots, days = simulate_lots(0, lot_count=20)[0], simulate_drift(0)[0]
    for part in ("validation", "test"):
        for train, holdout in regstudio.train(lots, "y", "linear").outcomes.dataset.split.folds[
            part
        ]:
            assert set(lots["Charge"][train]).isdisjoint(lots["Charge"][holdout])
        for train, holdout in regstudio.train(days, "y", "linear").outcomes.dataset.split.folds[
            part
        ]:
            assert days["Tag"][train].max() < days["Tag"][holdout].min()


def test_rows_without_a_time_are_fitted_but_not_scored():
    frame = simulate_drift(0)[0]
    frame.loc[[5, 190], "Tag"] = None
    run = regstudio.train(frame, "y", "linear")
    assert (run.model.record.recipe["split_by"], run.model.record.fitted_rows) == ("time", 200)
    assert 190 not in run.predictions().index


def test_uncertainty_of_the_coverage_allows_for_groups():
    frame = simulate_lots(0, lot_count=16, lot_size=20, lot_std=10)[0]
    grouped, independent = (
        regstudio.train(frame, "y", "linear", features=["x1", "x2"], **options).metrics["test"]
        for options in ({}, {"split_by": "random"})
    )
    widths = [each["coverage_high"] - each["coverage_low"] for each in (grouped, independent)]
    assert widths[0] > 3 * widths[1]


@pytest.mark.parametrize("new_row_count", [0, 40])
def test_continuing_on_learnt_rows_scores_by_folds_that_repeat_the_whole_training(new_row_count):
    frame = simulate_independent(0, 40 + new_row_count)[0]
    frame["y"] = np.random.default_rng(9).normal(size=len(frame))
    settings = {"hidden": [64], "epochs": 150, "dropout": 0, "learning_rate": 0.03, "patience": 150}
    parent = regstudio.train(frame[:40], "y", "network", settings | {"schedule": "cosine"})
    assert parent.metrics["train"]["rmse"] < 0.6
    run = regstudio.train(frame, parent=parent.model, settings={"epochs": 2, "learning_rate": 1e-4})
    assert run.predictions()[:40].eval("(actual - prediction) ** 2").mean() > 0.8
    pd.testing.assert_frame_equal(reopen_run(run, frame).predictions(), run.predictions())


def test_explicit_split_that_holds_out_learnt_rows_is_a_critical_finding():
    parent = regstudio.train(FRAME, "y", "network", NETWORK).model
    run = regstudio.train(FRAME[::-1], parent=parent, split=(70, 15, 15))
    assert [note.severity for note in run.notes if "held-out rows" in note.text] == ["critical"]


def test_four_rows_are_refused_with_the_minimum():
    with pytest.raises(regstudio.StudioError, match="Too few rows"):
        regstudio.train(FRAME[:4], "y", "linear")


def test_class_that_no_fold_can_score_is_a_critical_finding():
    frame = simulate_lots(0, lot_count=8, lot_size=6)[0]
    frame["y"] = np.where(frame["Charge"] == "L003", "fail", "pass")
    run = regstudio.train(frame, "y", "logistic", split_by="group", split_column="Charge")
    assert [note.severity for note in run.notes if "leave out 6 rows" in note.text] == ["critical"]
