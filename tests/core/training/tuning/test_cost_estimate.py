"""Search axes, candidates and validation errors, all computed before any fit."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.memory import Device, use_device
from regstudio.training.recipe import Recipe
from regstudio.training.tuning.space import build_search_axes, generate_candidates

FRAME = pd.DataFrame(np.random.default_rng(0).lognormal(size=(100, 3)), columns=[*"aby"])


def build_recipe(model, **options):
    return Recipe.from_options({"target": "y", "model": model, **options})


def estimate_cost(model, **options):
    return regstudio.estimate_cost(FRAME, "y", model, **options)


def list_values(model, name, **options):
    """Return the value of setting `name` in each search candidate."""
    recipe = build_recipe(model, **options)
    axes = [axis for axis in build_search_axes(recipe, lambda: 1.0) if axis.used]
    return [getattr(candidate.settings, name) for candidate in generate_candidates(recipe, axes)]


def test_grid_follows_declared_range_and_spacing():
    assert list_values("ridge", "penalty", search="grid") == [0.001, 0.01, 0.1, 1, 10, 100]


def test_integer_candidates_are_rounded_and_deduplicated():
    assert list_values("tree", "depth", search="grid", ranges={"depth": (2, 4, None, 9)}) == [
        2,
        3,
        4,
    ]
    actual = list_values("tree", "depth", search="random", samples=50, ranges={"depth": (2, 4)})
    assert sorted(actual) == [2, 3, 4]


def test_narrow_range_preserves_precision():
    ranges = {"penalty": (1.00001, 1.00003, "linear", 3)}
    assert list_values("ridge", "penalty", search="grid", ranges=ranges) == [
        1.00001,
        1.00002,
        1.00003,
    ]


def test_latin_hypercube_has_one_sample_per_stratum():
    actual = list_values("ridge", "penalty", search="lhs", samples=5)
    assert sorted(np.floor(np.log10(actual))) == [-3, -2, -1, 0, 1]


def test_list_items_are_searched_and_dropped_at_zero():
    ranges = {"hidden.1": (8, 16, None, 2), "hidden.2": (0, 4, None, 2)}
    actual = list_values("network", "hidden", search="grid", ranges=ranges)
    assert actual == [(8,), (8, 4), (16,), (16, 4)]


def test_explicit_ranges_disable_other_axes():
    axes = estimate_cost("tree", search="grid", ranges={"thresholds": (4, 8)}).axes
    used = {axis.key: axis.used for axis in axes}
    assert used == {"depth": False, "min_leaf": False, "thresholds": True}


def test_declared_ranges_scale_with_transformed_target_spread():
    options = {"transform": "log", "split": (100, 0, 0)}
    upper_bounds = {axis.key: axis.high for axis in estimate_cost("gp", **options).axes}
    spread = np.log(FRAME.y).std(ddof=0)
    assert upper_bounds["noise"] == pytest.approx(spread, rel=1e-3)
    assert upper_bounds["signal_variance"] == pytest.approx(10 * spread**2, rel=1e-3)
    assert "alpha" not in upper_bounds


def test_estimate_matches_training_run():
    manual, grid = estimate_cost("tree"), estimate_cost("tree", search="grid")
    record = regstudio.train(FRAME, "y", "tree", search="grid").model.record
    assert (grid.fitted_rows, grid.width) == (record.fitted_rows, 2)
    assert (manual.candidates, grid.candidates) == (1, len(record.tables[0].rows))
    assert grid.seconds > manual.seconds > 0


OVERSIZED_RANGES = {"depth": (1, 30, None, 30), "min_leaf": (1, 30, None, 30)}
INVALID_SEARCHES = {
    "900 candidates": ("tree", {"ranges": OVERSIZED_RANGES}),
    "no setting to search": ("linear", {}),
    "backwards": ("tree", {"ranges": {"depth": (9, 3)}}),
    "whole number from 1": ("tree", {"ranges": {"depth": (0, 3)}}),
    "does not fit": ("ridge", {"ranges": {"penalty": (1, np.inf)}}),
    "logarithmic": ("ridge", {"ranges": {"penalty": (0, 3, "log")}}),
    "These can be: depth": ("tree", {"ranges": {"dept": (1, 3)}}),
    "not a number in effect": ("gp", {"ranges": {"alpha": (1, 3)}}),
    "a range: low, high": ("tree", {"ranges": {"depth": 3}}),
    "would be ignored": ("tree", {"samples": 5}),
    "memory": ("forest", {"ranges": {"trees": (1900, 2000)}}),
}


@pytest.mark.parametrize("message", INVALID_SEARCHES)
def test_estimate_raises_same_error_as_train(message):
    model, options = INVALID_SEARCHES[message]
    with use_device(Device("phone", 5_000_000)):
        with pytest.raises(regstudio.StudioError, match=message) as estimate_error:
            estimate_cost(model, search="grid", **options)
        with pytest.raises(regstudio.StudioError) as train_error:
            regstudio.train(FRAME, "y", model, search="grid", **options)
    assert estimate_error.value.message == train_error.value.message


def test_estimate_has_same_parameters_as_train():
    expected = inspect.signature(regstudio.train).parameters
    assert inspect.signature(regstudio.estimate_cost).parameters == expected


def test_estimate_matches_fitted_rows_with_parent_and_test_file():
    parent = regstudio.train(FRAME, "y", "network", {"hidden": [2], "epochs": 1}).model
    arguments = {"data": FRAME[:70], "parent": parent, "test_file": FRAME[70:]}
    expected = regstudio.train(**arguments).model.record.fitted_rows
    assert regstudio.estimate_cost(**arguments).fitted_rows == expected


@pytest.mark.cpython_only
def test_estimate_imports_neither_scipy_nor_sklearn():
    script = """
import sys, pandas, regstudio
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.training.recipe import Recipe
from regstudio.training.dataset import build_dataset
from regstudio.training.tuning.cost_estimate import estimate_training_cost
table = regstudio.read_table(pandas.DataFrame({"a": [1.5, 7, 3] * 9, "y": [2, 1, 5.5] * 9}))
for model in REGRESSION_FAMILIES:
    recipe = Recipe.from_options({"target": "y", "features": ["a"], "model": model})
    estimate_training_cost(build_dataset(table, recipe.setup), recipe)
print(*sorted({"scipy", "sklearn"} & set(sys.modules)), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
