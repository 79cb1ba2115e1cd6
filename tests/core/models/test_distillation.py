"""Kernel models on synthetic centres: their accuracy, and what their arrays reveal."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import regstudio
from regstudio.models.auto.distillation import create_private_rng, draw_centers

PLANS = {"gp": {"model": "gp", "settings": {"kernel": "matern32"}}, "svm": {"model": "svm"}}


def simulate_table(row_count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (row_count, 4)), columns=list("abcd"))
    frame["rig"] = rng.choice(["north", "south", "east"], row_count)
    signal = np.sin(frame["a"]) + frame["b"] * frame["c"] / 2 + (frame["rig"] == "east")
    return frame.assign(y=signal + rng.normal(0, 0.1, row_count))


def train_plan(frame, family, store_rows=False, **options):
    settings = {"plan": [PLANS[family]], "store_rows": store_rows}
    return regstudio.train(frame, "y", "auto", settings=settings, **options).model


@pytest.mark.parametrize("row_count", [25, 150])
@pytest.mark.parametrize("family", PLANS)
def test_distilled_member_is_as_accurate_as_the_exact_one(family, row_count):
    frame, new = simulate_table(row_count, 0), simulate_table(500, 1)
    distilled, exact = (train_plan(frame, family, store_rows) for store_rows in (False, True))
    errors = [np.std(model.predict(new)["prediction"] - new["y"]) for model in (distilled, exact)]
    assert errors[0] < 1.05 * errors[1]
    assert "training rows" in exact.training_data_held
    assert "training rows" not in distilled.training_data_held
    assert regstudio.train(frame, **distilled.record.recipe).model.id == distilled.id


@pytest.mark.parametrize("target_kind", ["class", "ordinal"])
def test_distilled_classifier_gives_the_probabilities_of_the_exact_one(target_kind):
    frame, new = simulate_table(150, 0), simulate_table(300, 1)
    frame["y"] = np.digitize(frame["y"], [-0.3, 0.8])
    models = [train_plan(frame, "svm", flag, target_kind=target_kind) for flag in (False, True)]
    reloaded = regstudio.Model.from_bytes(models[0].to_bytes())
    distilled, exact = (model.predict(new).filter(like="p_") for model in (reloaded, models[1]))
    assert 0 < abs(distilled - exact).to_numpy().mean() < 0.005
    assert "training rows" in models[1].training_data_held
    assert "training rows" not in reloaded.training_data_held


@pytest.mark.parametrize("shape", [(10, 6), (40, 30), (200, 5)])
def test_centres_are_neither_near_the_rows_nor_in_their_affine_hull(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    replicated = np.repeat(rows, 12, axis=0)
    centers = draw_centers(replicated, 3 * len(rows), create_private_rng(replicated))
    spacing = np.sort(cdist(rows, rows), axis=1)[:, 1]
    assert np.median(cdist(rows, centers).min(axis=1) / spacing) > 0.6
    first_row_centers = centers[np.argsort(cdist(rows[:1], centers)[0])[: shape[1]]]
    assert np.linalg.matrix_rank(first_row_centers) == shape[1]


def test_draws_depend_on_the_values_but_not_on_their_rounding():
    x = np.random.default_rng(0).normal(size=(30, 3))
    changed = x.copy()
    changed[0, 0] += 0.01
    draws = [create_private_rng(each).random() for each in (x, x * (1 + 1e-15), changed)]
    assert draws[0] == draws[1] != draws[2]


def test_centres_near_a_rare_level_do_not_point_to_its_row():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(60, 20)), np.arange(60) == 0])
    centers = draw_centers(rows, 1_500, rng)
    slopes = np.cov(centers.T)[-1, :-1]
    assert abs(np.corrcoef(slopes, rows[0, :-1])[0, 1]) < 0.6
