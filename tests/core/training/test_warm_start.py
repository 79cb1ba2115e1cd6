"""Tests that a continued network covers and learns the values of its new rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regstudio

EFFECTS = {"b": 0.0, "c": 1.0, "d": 2.0, "a": 6.0, "e": -4.0}


def make_rows(grades, rigs, start_date, max_load, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "grade": rng.choice([*grades], 150),
            "date": pd.date_range(start_date, periods=150, freq="7D"),
            "rig": rng.choice(rigs, 150),
            "load": rng.uniform(0, max_load, 150),
        }
    )
    y = frame.grade.map(EFFECTS) + frame.load + rng.normal(0, 0.1, 150)
    return frame.assign(y=y, z=-y)


OLD_ROWS = make_rows("bcd", ["north", "south"], "2020-01-01", 1, seed=0)
NEW_ROWS = make_rows("abcde", ["north", "west"], "2018-01-01", 2, seed=1)


def train_parent(target="y", density=1.0, **options):
    return regstudio.train(
        OLD_ROWS,
        target,
        "network",
        features=["grade", "date", "rig", "load"],
        settings={"epochs": 20, "hidden": [16], "density": density},
        split=(70, 15, 15),
        split_by="random",
        **options,
    ).model


@pytest.mark.parametrize(
    "options",
    [{"target": ["y", "z"]}, {"categories": "ordinal"}, {"categories": "one_hot", "max_levels": 2}],
)
def test_widened_network_starts_from_the_predictions_of_its_parent(options):
    parent = train_parent(**options)
    child = regstudio.train(NEW_ROWS, parent=parent, settings={"epochs": 0}).model
    child = regstudio.Model.from_bytes(child.to_bytes())
    assert len(child.pipeline.preprocessor.terms) == len(parent.pipeline.preprocessor.terms) + 3
    rows = pd.concat([OLD_ROWS, NEW_ROWS, NEW_ROWS.assign(grade="unseen", rig=None)])
    expected, actual = (model.predict(rows).filter(like="prediction") for model in (parent, child))
    assert expected.shape[1] == len(parent.targets)
    assert_allclose(actual, expected, atol=1e-6)
    assert (parent.predict(NEW_ROWS).status != "ok").mean() > 0.8
    assert (child.predict(NEW_ROWS).status != "ok").mean() < 0.05
    assert (child.predict(OLD_ROWS).status == "outside range").mean() < 0.05


@pytest.mark.parametrize("categories", ["reference", "ordinal"])
def test_new_levels_are_learnt_and_pruned_weights_stay_zero(categories):
    parent = train_parent(density=0.5, categories=categories)
    settings = {"epochs": 150, "learning_rate": 0.02}
    child = regstudio.train(NEW_ROWS, parent=parent, settings=settings).model
    a, e = (child.predict(NEW_ROWS.assign(grade=grade)).prediction.mean() for grade in "ae")
    assert a - e == pytest.approx(EFFECTS["a"] - EFFECTS["e"], abs=1.5)

    names = [term.name for term in child.pipeline.preprocessor.terms]
    indices = [names.index(term.name) for term in parent.pipeline.preprocessor.terms]
    old, new = (model.pipeline.predictor.members[0].matrices[0][:-1] for model in (parent, child))
    assert (old == 0).any()
    assert not new[indices][old == 0].any()
