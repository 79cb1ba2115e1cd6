"""Grid, random and Latin hypercube searches, through the public API."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.progress import Progress
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.training import calibration, preprocessed_data


def make_frame(row_count=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=[*"abc"])
    return frame.assign(y=10 + frame.a + np.sin(3 * frame.b) + 0.2 * rng.normal(size=row_count))


FRAME = make_frame()
DEPTH_GRID = {"search": "grid", "ranges": {"depth": (1, 7, "linear", 4)}}


def train_model(model="tree", frame=FRAME, **options):
    return regstudio.train(frame, "y", model, **{"split": (70, 15, 15)} | options)


def get_column(run, index):
    return [row[index] for row in run.model.record.tables[0].rows]


def test_search_scores_match_manual_training_runs():
    run = train_model(**DEPTH_GRID, transform="log")
    manual_runs = [
        train_model(settings={"depth": depth}, transform="log") for depth in (1, 3, 5, 7)
    ]
    errors = [manual_run.metrics["validation"]["rmse"] for manual_run in manual_runs]
    assert get_column(run, -2) == pytest.approx(errors)
    assert run.model.id == manual_runs[np.argmin(errors)].model.id
    assert f"depth {get_column(run, 1)[np.argmin(errors)]}" in run.model.record.name


def test_cross_validation_ranking_matches_cross_validation_metric():
    run = train_model(**DEPTH_GRID, rank_by="cross_validation", folds=3)
    assert min(get_column(run, -2)) == pytest.approx(run.metrics["cross_validation"]["rmse"])


def test_search_without_validation_rows_cross_validates_with_note():
    run = train_model(**DEPTH_GRID, split=(100, 0, 0))
    assert "Cross-validation RMSE" in run.model.record.tables[0].columns
    assert any("no validation rows" in note.text for note in run.notes)


@pytest.mark.parametrize("method", ["grid", "random", "lhs"])
def test_recorded_recipe_reproduces_model_without_search(method):
    first = regstudio.Model.from_bytes(train_model(search=method).model.to_bytes())
    retrained = regstudio.train(FRAME, **first.record.recipe).model
    assert retrained.id == first.id
    assert not retrained.record.tables
    assert train_model(**first.record.search).model.record.tables == first.record.tables


def test_test_rows_do_not_affect_model_selection():
    run = train_model(**DEPTH_GRID)
    perturbed = FRAME.copy()
    perturbed.iloc[run.outcomes.get_rows("test"), -1] += 100
    actual = train_model(frame=perturbed, **DEPTH_GRID).model
    assert (actual.id, actual.record.tables) == (run.model.id, run.model.record.tables)


@pytest.mark.parametrize("split", [(70, 15, 15), (100, 0, 0)])
def test_calibration_holdout_does_not_affect_model_selection(monkeypatch, split):
    monkeypatch.setattr(calibration, "MIN_ROWS_FOR_HOLDOUT", 100)
    options = DEPTH_GRID | {"rank_by": "cross_validation", "split": split, "split_by": "random"}
    run = train_model(**options)
    dataset, perturbed = run.outcomes.dataset, FRAME.copy()
    perturbed.iloc[dataset.split.split_holdout(dataset.parts["train"], 0.1, 1)[1], -1] += 100
    actual = train_model(frame=perturbed, **options).model
    assert actual.record.tables == run.model.record.tables
    widths = [
        np.ptp(each.predict(FRAME)[["lower", "upper"]], axis=1) for each in (actual, run.model)
    ]
    assert widths[0].min() > widths[1].max()


def test_preprocessing_is_fitted_once(monkeypatch):
    calls, original_fit = [], preprocessed_data.fit_preprocessor
    monkeypatch.setattr(
        preprocessed_data,
        "fit_preprocessor",
        lambda *args: calls.append(args) or original_fit(*args),
    )
    train_model("ridge", search="grid")
    assert len(calls) == 1


def patch_tree_to_fail(monkeypatch, depths):
    """Make the tree family raise LinAlgError when `settings.depth` is in `depths`."""
    tree = REGRESSION_FAMILIES["tree"]

    def fit_tree(problem, settings):
        if settings.depth in depths:
            raise np.linalg.LinAlgError("singular")
        return tree.fit(problem, settings)

    monkeypatch.setitem(REGRESSION_FAMILIES, "tree", replace(tree, fit=fit_tree))


def test_search_records_failed_candidate_and_continues(monkeypatch):
    patch_tree_to_fail(monkeypatch, {1, 5})
    run = train_model(**DEPTH_GRID)
    assert [error is None for error in get_column(run, -2)] == [True, False, True, False]
    assert "singular" in get_column(run, -1)[0]


def test_search_reports_cause_when_all_candidates_fail(monkeypatch):
    patch_tree_to_fail(monkeypatch, {1, 3, 5, 7})
    with pytest.raises(regstudio.StudioError, match="singular"):
        train_model(**DEPTH_GRID)


def test_stop_request_fully_fits_best_completed_candidate():
    trial_counts = [0]

    def record_progress(fraction, text, figure):
        if figure and figure().title == "The search":
            trial_counts.append(len(figure().series[0].x))

    progress = Progress(record_progress, lambda: trial_counts[-1] >= 2)
    run = train_model("gp", search="lhs", progress=progress)
    assert len(get_column(run, 0)) == 2
    assert any("stopped after 2 of 12" in note.text for note in run.notes)
    assert regstudio.train(FRAME, **run.model.record.recipe).model.id == run.model.id


def test_stop_request_before_first_result_returns_model():
    assert get_column(
        train_model(**DEPTH_GRID, progress=Progress(stop_requested=lambda: True)), -1
    ) == ["Chosen"]


def test_progress_is_monotonic():
    fractions = []
    train_model(
        **DEPTH_GRID, progress=Progress(lambda fraction, *_: fractions.append(round(fraction, 9)))
    )
    assert fractions == sorted(fractions)
    assert fractions[-1] <= 1


def test_note_reports_setting_overridden_by_search():
    assert any(
        "given for depth" in note.text
        for note in train_model(settings={"depth": 2}, **DEPTH_GRID).notes
    )
