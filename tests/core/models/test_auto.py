"""The automatic model: time budget, candidate selection, blend plan and intervals."""

import subprocess
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.memory import Device, use_device
from regstudio.base.progress import Progress
from regstudio.models import auto
from regstudio.models.auto import evaluator, strategy
from regstudio.models.auto.input_transforms import compute_skewness, fit_asinh_transform
from regstudio.models.auto.regression import fit_scale_model
from regstudio.models.auto.search import compute_blend_weights
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.models.family import ProblemShape
from regstudio.prediction.metrics import compute_interval_scores
from regstudio.training import calibration


def make_frame(row_count=120, seed=0):
    """Return a frame with multiplicative effects, one of them nonlinear."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=row_count), "b": rng.lognormal(size=row_count)})
    return frame.assign(y=np.exp(np.sin(frame.a) + 0.1 * rng.normal(size=row_count)) * frame.b**0.5)


FRAME = make_frame()


def train_auto(candidate_count=9, frame=FRAME, seconds=3600, **options):
    settings = {"seconds": seconds, "candidates": candidate_count}
    return regstudio.train(frame, "y", "auto", settings, **options)


@cache
def get_default_run():
    return train_auto()


def get_candidate_names(run):
    return [row[1] for row in run.model.record.tables[0].rows]


def get_plan(run):
    return run.model.record.recipe["settings"]["plan"]


def patch_member_fits(monkeypatch, fit_member):
    """Replace every member family's fit with `fit_member(family, problem, settings)`."""
    members = {
        name: replace(family, fit=lambda *arguments, family=family: fit_member(family, *arguments))
        for name, family in REGRESSION_FAMILIES.items()
        if name != "auto"
    }
    monkeypatch.setitem(REGRESSION_FAMILIES, "auto", auto.build_auto_family(members))


def test_auto_is_default_and_first_in_catalogue():
    assert next(iter(REGRESSION_FAMILIES)) == "auto"
    assert regstudio.train(FRAME, "y", settings={"seconds": 0}).model.record.family == "Automatic"


def test_search_finds_target_transform_and_improves_on_first_candidate():
    new_frame = make_frame(1000, seed=1)
    errors = [
        np.std(run.model.predict(new_frame).prediction - new_frame.y)
        for run in (get_default_run(), train_auto(1))
    ]
    assert errors[0] < 0.6 * errors[1]
    assert get_plan(get_default_run())[0]["transform"] in ("log", "sqrt")


def test_search_preserves_explicit_target_transform():
    assert not any(
        "target:" in name for name in get_candidate_names(train_auto(6, transform="sqrt"))
    )


def test_record_reports_candidates_and_blend_weights():
    record = get_default_run().model.record
    blend_weights = [row[-1] for row in record.tables[0].rows if row[-1]]
    assert len(blend_weights) == len(get_plan(get_default_run()))
    assert "tried 9 candidates" in record.notes[-1].text
    assert len(record.curves[0].series[0].x) == 9


def test_exhaustive_search_terminates_and_is_reproducible_from_package():
    run = train_auto(None, FRAME[:60])
    assert "Nothing else was worth trying" in run.notes[-1].text
    assert all(row[3] is not None for row in run.model.record.tables[0].rows)
    loaded = regstudio.Model.from_bytes(run.model.to_bytes())
    assert regstudio.train(FRAME[:60], **loaded.record.recipe).model.id == run.model.id


def test_perfect_linear_fit_terminates_search():
    run = train_auto(None, FRAME.assign(y=3 * FRAME.a - 1))
    assert all(name.startswith("Ridge") for name in get_candidate_names(run))


def test_blend_reports_training_rows_stored_by_member():
    def get_stored_training_data(*models):
        settings = {"plan": [{"model": model, "weight": 0.5} for model in models]}
        return regstudio.train(FRAME, "y", "auto", settings).model.training_data_held

    assert (
        get_stored_training_data("ridge", "tree"),
        get_stored_training_data("ridge", "knn"),
    ) == ([], ["training rows"])


def test_plan_predicts_weighted_sum_of_separately_trained_members():
    members = [
        {"model": "ridge", "weight": 0.3},
        {"model": "tree", "transform": "log", "weight": 0.7},
    ]

    def train_and_predict(*arguments, **options):
        run = regstudio.train(FRAME, "y", *arguments, infer_encodings=False, **options)
        return run.model.predict(FRAME).prediction

    blend = train_and_predict("auto", {"plan": members})
    ridge, tree = train_and_predict("ridge"), train_and_predict("tree", transform="log")
    np.testing.assert_allclose(blend, 0.3 * ridge + 0.7 * tree)


@pytest.mark.parametrize(
    "member", [{"model": "auto"}, {"model": "tree", "settings": {"depth": 0}}, {"weight": 1}]
)
def test_invalid_plan_is_rejected(member):
    with pytest.raises(regstudio.StudioError, match=r"must be|can be"):
        regstudio.train(FRAME, "y", "auto", {"plan": [member]})


def test_test_rows_do_not_affect_model_selection():
    run, perturbed = train_auto(12, split=(70, 15, 15)), FRAME.copy()
    perturbed.iloc[run.outcomes.get_rows("test"), -1] += 100
    assert train_auto(12, perturbed, split=(70, 15, 15)).model.id == run.model.id


def test_large_table_is_fitted_once_per_candidate_and_calibrated_on_holdout(monkeypatch):
    monkeypatch.setattr(calibration, "MIN_ROWS_FOR_HOLDOUT", 50)
    monkeypatch.setattr(evaluator, "SUFFICIENT_HOLDOUT_ROWS", 10)
    row_counts = []
    patch_member_fits(
        monkeypatch,
        lambda family, problem, settings: (
            row_counts.append(len(problem.y)) or family.fit(problem, settings)
        ),
    )
    run = train_auto(8, split=(70, 15, 15))
    assert row_counts == [run.model.record.fitted_rows] * 8
    assert run.model.pipeline.calibration.source == "holdout"
    assert regstudio.train(FRAME, **run.model.record.recipe).model.id == run.model.id


def test_very_large_table_is_searched_on_sample_and_refitted_on_all_rows(monkeypatch):
    monkeypatch.setattr(strategy, "SEARCH_SAMPLE_ROWS", 100)
    frame = make_frame(400)
    run = train_auto(20, frame)
    assert "on 100 rows" in get_candidate_names(run)[0]
    assert get_plan(run)[0]["rows"] is None
    assert regstudio.train(frame, **run.model.record.recipe).model.id == run.model.id


def test_wide_table_evaluates_boosting_before_ridge(monkeypatch):
    monkeypatch.setattr(strategy, "MAX_RIDGE_COLUMNS", 1)
    assert get_candidate_names(train_auto(2)) == ["Gradient-boosted trees", "Ridge regression"]


def test_folds_do_not_split_groups(monkeypatch):
    frame, fitted_targets = FRAME.assign(site=np.arange(120) // 6), []
    patch_member_fits(
        monkeypatch,
        lambda family, problem, settings: (
            fitted_targets.append(problem.y) or family.fit(problem, settings)
        ),
    )
    train_auto(1, frame, split_by="group", split_column="site", group_effects=False)
    assert len(fitted_targets) == 10 + 1
    assert all(set(frame.site[frame.y.isin(y)].value_counts()) == {6} for y in fitted_targets)


@pytest.mark.parametrize(("seconds", "time_factor"), [(1, 1), (3, 0.5), (4, 6)])
def test_search_respects_time_budget_on_simulated_clock(monkeypatch, seconds, time_factor):
    now = [0.0]

    def fit_and_advance_clock(family, problem, settings):
        # Boosting takes twice its cost estimate, which only elapsed time can reveal.
        slowdown = time_factor * (2 if family.id == "boosting" else 1)
        for _ in range(10):
            now[0] += (
                slowdown
                * family.estimate_cost(ProblemShape(*problem.x.shape), settings).seconds
                / 10
            )
            problem.progress.report(0, "")
        return family.fit(problem, settings)

    patch_member_fits(monkeypatch, fit_and_advance_clock)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    train_auto(None, seconds=seconds)
    assert 0.4 * seconds < now[0] <= seconds


def test_search_skips_candidates_over_memory_budget():
    with use_device(Device("phone", 150_000)):
        run = train_auto(None)
    assert not any("Gaussian" in name for name in get_candidate_names(run))
    assert all(row[3] is not None for row in run.model.record.tables[0].rows)
    assert "memory" in run.notes[-1].text


def test_search_continues_after_family_failure(monkeypatch):
    def fit_ridge_only(family, problem, settings):
        if family.id != "ridge":
            raise FloatingPointError("overflow")
        return family.fit(problem, settings)

    patch_member_fits(monkeypatch, fit_ridge_only)
    run = train_auto(None)
    assert "overflow" in run.model.record.tables[0].rows[-1][-1]
    assert {member["model"] for member in get_plan(run)} == {"ridge"}


def test_stop_request_during_fit_returns_best_completed_model():
    messages = []
    progress = Progress(
        lambda fraction, message, figure: messages.append(message),
        lambda: sum("Trying Gaussian" in message for message in messages) > 2,
    )
    run = train_auto(None, progress=progress)
    assert any(message.startswith("Best so far") for message in messages)
    assert not any("Gaussian" in name for name in get_candidate_names(run))
    assert "stopped" in run.notes[-1].text
    assert regstudio.train(FRAME, **run.model.record.recipe).model.id == run.model.id


@pytest.mark.cpython_only
def test_zero_time_budget_does_not_import_sklearn():
    script = """
import sys, pandas, regstudio
frame = pandas.DataFrame({"a": [n % 7 for n in range(60)], "y": [n % 11 for n in range(60)]})
run = regstudio.train(frame, "y", settings={"seconds": 0})
print(len(run.model.record.tables[0].rows), "sklearn" in sys.modules, end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 False"


def make_heteroscedastic_frame(row_count, seed):
    """Return a frame whose noise grows with `b`, which has no effect on the mean."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 1, (row_count, 3)), columns=[*"abc"])
    return frame.assign(y=3 * frame.a - 2 + (0.1 + frame.b) * rng.normal(size=row_count))


def test_interval_covers_and_outperforms_constant_width_on_heteroscedastic_data():
    new_frame, coverages = make_heteroscedastic_frame(3000, 99), []
    for seed in range(6):
        predictions = train_auto(4, make_heteroscedastic_frame(500, seed)).model.predict(new_frame)
        scores = compute_interval_scores(new_frame.y, predictions.lower, predictions.upper, 0.95)
        # The optimal constant half-width, computed on the evaluation rows themselves.
        half_width, point = (
            np.quantile(abs(new_frame.y - predictions.prediction), 0.95),
            predictions.prediction,
        )
        constant_scores = compute_interval_scores(
            new_frame.y, point - half_width, point + half_width, 0.95
        )
        assert scores["interval_score"] < 0.95 * constant_scores["interval_score"]
        coverages.append(scores["coverage"])
    assert 0.935 < np.mean(coverages) < 0.975


def test_saved_scale_model_approximates_out_of_fold_spread():
    rng = np.random.default_rng(0)
    x, point = rng.normal(size=(3000, 40)), rng.normal(size=3000)
    x[:, -4:] = rng.random((3000, 4)) < 0.01  # rare categories, which need a low penalty
    y = point + np.exp(0.5 * point + 3 * x[:, -4:].sum(axis=1)) * rng.normal(size=3000)
    disagreement = rng.random(3000)
    scale_model, out_of_fold = fit_scale_model(x, y, point, disagreement, np.arange(3000) % 5)
    log_spread = scale_model.features.build_matrix(
        x, point, disagreement
    ) @ scale_model.coefficients + np.log(scale_model.upper_scale)
    assert abs(log_spread - np.log(out_of_fold.upper_spread)).mean() < 0.08


def test_blend_weights_average_independent_errors_and_exclude_poor_candidate():
    errors = np.random.default_rng(0).normal(size=(3, 4000)) * [[1], [1], [9]]
    np.testing.assert_allclose(compute_blend_weights(errors, 1), [0.5, 0.5, 0], atol=0.06)


def test_asinh_transform_is_monotonic_and_applies_only_to_skewed_columns():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=500), rng.normal(size=500), rng.random(500) < 0.1])
    asinh = fit_asinh_transform(x)
    assert asinh.columns.tolist() == [0]
    assert abs(compute_skewness(asinh.transform(x))[0]) < 0.4
    assert (
        np.diff(asinh.transform(np.linspace(-5, 50, 300)[:, None].repeat(3, axis=1))[:, 0]) > 0
    ).all()
