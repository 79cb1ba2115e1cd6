"""Tests that different views of one model agree with each other."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from family_helpers import fit_model, make_regression_data

SPLIT = {"split": (70, 15, 15), "split_by": "random"}


def make_frame(row_count=120, seed=0):
    x, y = make_regression_data(row_count, 2, seed)
    return pd.DataFrame(x, columns=["a", "b"]).assign(y=y)


@pytest.mark.parametrize("search", ["gradient", "stochastic"])
def test_tuned_gaussian_process_is_the_winning_candidate(search):
    options = {"search": "lhs", "samples": 4, "rank_by": "validation", **SPLIT}
    run = regstudio.train(make_frame(), "y", "gp", {"search": search}, **options)
    winner = next(row for row in run.model.record.tables[0].rows if row[-1] == "Chosen")
    assert run.metrics["validation"]["rmse"] == pytest.approx(winner[-2])
    assert run.model.record.facts["length_scale"] == pytest.approx(winner[1])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("gp", {"length_scale": 3.0}),
        ("gp", {"search": "stochastic"}),
        ("network", {"epochs": 3, "uncertainty": "ensemble"}),
        *((model, {}) for model in ("ridge", "quantile", "knn", "boosting")),
    ],
)
def test_predictions_do_not_depend_on_needs_spread(model, settings):
    x, y = make_regression_data(60, 2)
    final, fold = (
        fit_model(model, x, y, {"needs_spread": flag, "needs_curves": flag}, **settings).predictor
        for flag in (True, False)
    )
    np.testing.assert_allclose(fold.predict(x), final.predict(x))


def test_results_have_index_of_each_source_frame():
    frame = make_frame().rename(index=lambda row: f"run {row}").rename_axis("run")
    frame.iloc[3, -1] = np.nan
    test_frame = make_frame(30, 1).set_axis(range(529, 499, -1))
    run = regstudio.train(frame, "y", "ridge", test_file=test_frame, **SPLIT)
    for part, source in (("validation", frame), ("test", test_frame)):
        for results in (run.predictions(part), run.worst_rows(5, part)):
            pd.testing.assert_series_equal(
                results["actual"], source.loc[results.index, "y"], check_names=False
            )
    assert run.predictions("train").index.name == "run"
    plain_table = regstudio.read_table(frame.reset_index(drop=True))
    assert run.model.record.sources["data"].fingerprint == plain_table.fingerprint


def test_results_of_file_have_line_numbers():
    frame = make_frame()
    run = regstudio.train(frame.to_csv(index=False).encode(), "y", "ridge", **SPLIT)
    results = run.predictions("test")
    np.testing.assert_allclose(results["actual"], frame["y"].to_numpy()[results.index - 2])


def test_datetime_index_gets_note():
    frame = make_frame().set_axis(pd.date_range("2024-01-01", periods=120))
    for source, expected in ((frame, 1), (frame.reset_index(), 0)):
        notes = regstudio.train(source, "y", "ridge", **SPLIT).notes
        assert sum("reset_index()" in note.advice for note in notes) == expected


def test_outputs_of_network_have_id_of_its_file():
    frame = make_frame().assign(z=lambda rows: rows.a * rows.b)
    run = regstudio.train(frame, ["y", "z"], settings={"epochs": 2}, **SPLIT)
    for target in ("y", "z"):
        blocks = run.output(target).review("details")
        facts = dict(next(b for b in blocks if getattr(b, "title", "") == "The model").rows)
        assert facts["Model id"] == run.model.id
    recorded = pd.DataFrame({"z": [1.0, 2], "prediction": [1.5, 2.5], "model_id": run.model.id})
    assert regstudio.monitor(recorded, run.model, outcome="z").metrics["bias"] == 0.5
