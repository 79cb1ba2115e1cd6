import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from regstudio.models.family import LabeledData, Problem
from regstudio.models.regression import forest, tree
from regstudio.models.solvers.trees.cart import concatenate_trees


def make_discrete_data(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, (row_count, 3)).astype(float)
    return x, np.sin(x[:, 0]) + x[:, 1] / 4 + rng.normal(0, 0.3, row_count)


def make_problem(x, y):
    return Problem(
        x, y, [f"x{j}" for j in range(x.shape[1])], LabeledData(*make_discrete_data(200, 9))
    )


def test_tree_with_enough_thresholds_matches_sklearn():
    x, y = make_discrete_data(600, 0)
    fit = tree.fit_tree(make_problem(x, y), tree.TreeSettings(depth=4, min_leaf=10))
    estimator = DecisionTreeRegressor(max_depth=4, min_samples_leaf=10).fit(x, y)
    np.testing.assert_allclose(fit.predictor.predict(x), estimator.predict(x), atol=1e-7)
    leaf_mask = estimator.apply(x) == estimator.apply(x[:1])
    assert fit.predictor.compute_estimate(x[:1]).upper_spread[0] == pytest.approx(
        y[leaf_mask].std(ddof=1)
    )


def test_depth_curve_matches_rmse_of_shallower_trees():
    x, y = make_discrete_data(600, 0)
    training, _ = (
        tree.fit_tree(make_problem(x, y), tree.TreeSettings(depth=3, min_leaf=10)).curves[0].series
    )
    estimators = [
        DecisionTreeRegressor(max_depth=depth, min_samples_leaf=10).fit(x, y) for depth in (1, 2, 3)
    ]
    errors = [np.sqrt(np.mean((model.predict(x) - y) ** 2)) for model in estimators]
    np.testing.assert_allclose(training.y, [y.std(), *errors], rtol=1e-6)


@pytest.mark.parametrize("threshold_count", [1, 3, 24])
def test_rare_one_hot_value_is_always_split(threshold_count):
    x = (np.arange(2000) % 200 == 0).astype(float)[:, None]
    fit = tree.fit_tree(
        Problem(x, 50 * x[:, 0], ["rare"]), tree.TreeSettings(thresholds=threshold_count)
    )
    np.testing.assert_allclose(fit.predictor.predict(np.array([[0.0], [1.0]])), [0, 50], atol=1e-6)


def test_forest_accuracy_matches_sklearn():
    (x, y), (new_x, new_y) = make_discrete_data(800, 1), make_discrete_data(3000, 2)
    fit = forest.fit_forest(
        make_problem(x, y), forest.ForestSettings(trees=80, features_per_split="all")
    )
    estimator = RandomForestRegressor(
        80, max_depth=8, min_samples_leaf=5, max_samples=0.8, random_state=0
    )
    errors = [
        np.std(model.predict(new_x) - new_y) for model in (fit.predictor, estimator.fit(x, y))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.03)
    assert np.nanstd(fit.predict_out_of_sample().point - y) == pytest.approx(errors[0], rel=0.1)


def test_node_with_constant_target_is_not_split():
    x = np.random.default_rng(0).uniform(size=(320, 2)).round(1)
    y = np.log(np.where(x[:, 0] > 0.35, 7.3, 1.9))
    assert tree.fit_tree(Problem(x, y, ["a", "b"]), tree.TreeSettings()).facts["leaves"] == 2


@pytest.mark.parametrize(("depth", "decimals"), [(1, 0), (8, 0), (12, 0), (12, 6)])
@pytest.mark.parametrize("row_count", [1, 1001])
def test_leaf_indices_match_sklearn(depth, decimals, row_count):
    """Cover bitmask traversal of whole trees and of their top nodes, with rows on thresholds."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, (900, 4)).round(decimals)
    sklearn_forest = RandomForestRegressor(5, max_depth=depth, random_state=0).fit(
        x, rng.random(900)
    )
    trees = [estimator.tree_ for estimator in sklearn_forest.estimators_]
    nodes = concatenate_trees(trees, np.concatenate([cart.value.ravel() for cart in trees]))
    new_x = (rng.normal(0, 6, (row_count, 4)).round(decimals) / 2).astype(np.float32)
    np.testing.assert_array_equal(
        nodes.find_leaves(new_x).T - nodes.roots, sklearn_forest.apply(new_x)
    )
    np.testing.assert_allclose(
        nodes.sum_outputs(new_x) / 5, sklearn_forest.predict(new_x), rtol=1e-12
    )
