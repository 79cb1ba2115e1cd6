import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.ensemble import GradientBoostingRegressor

from family_helpers import fit_model, make_heteroscedastic_data, make_regression_data
from regstudio.models.family import LabeledData, Problem
from regstudio.models.solvers.trees.histogram import HistogramTreeBuilder


def make_discrete_data(row_count):
    """Return data with so few values that all thresholds are candidates and columns are bundled."""
    x, y = make_regression_data(row_count, 6)
    x[:, 3:] = x[:, 3:] > 0.5
    return np.rint(2 * x), y + x[:, 4]


@pytest.mark.parametrize(
    ("row_count", "depth", "min_leaf"), [(60, 1, 1), (130, 6, 7), (3000, 3, 5), (3000, 5, 200)]
)
def test_predictions_and_importances_match_sklearn(row_count, depth, min_leaf):
    x, y = make_discrete_data(row_count)
    result = fit_model("boosting", x, y, stages=15, depth=depth, min_leaf=min_leaf, row_fraction=1)
    estimator = GradientBoostingRegressor(
        n_estimators=15, learning_rate=0.05, max_depth=depth, min_samples_leaf=min_leaf
    ).fit(x, y)
    np.testing.assert_allclose(result.predictor.predict(x), estimator.predict(x), atol=1e-6)
    np.testing.assert_allclose(result.importance.values, estimator.feature_importances_, atol=0.01)


def test_bootstrap_counts_act_as_sample_weights():
    x, y = make_discrete_data(500)
    draw_counts = np.random.default_rng(0).multinomial(500, np.full(500, 1 / 500))
    builder = HistogramTreeBuilder(Problem(x, y, "abcdef"), 20, 3)
    tree, output = builder.grow_tree(y, draw_counts, 1, 3)
    estimator = GradientBoostingRegressor(n_estimators=1, learning_rate=1).fit(x, y, draw_counts)
    np.testing.assert_allclose(
        output[draw_counts > 0], estimator.predict(x[draw_counts > 0]), atol=1e-6
    )
    np.testing.assert_array_equal(builder.flatten_trees([tree], 1.0).sum_outputs(x), output)


def test_learning_curves_end_at_final_rmse():
    (x, y), validation = make_regression_data(), LabeledData(*make_regression_data(seed=1))
    result = fit_model("boosting", x, y, {"validation": validation})
    for series, data in zip(result.curves[0].series, [LabeledData(x, y), validation], strict=True):
        rmse = np.sqrt(np.mean((result.predictor.predict(data.x) - data.y) ** 2))
        assert (len(series.y), series.y[-1]) == (80, pytest.approx(rmse))


def test_spread_tracks_heteroscedastic_noise():
    predictor = fit_model("boosting", *make_heteroscedastic_data(3000)).predictor
    spread = predictor.compute_estimate(np.array([[0.5, 1.5], [2.7, 1.5]])).upper_spread
    np.testing.assert_allclose(spread, [0.5, 2.7], rtol=0.3)


def test_out_of_range_feature_index_is_rejected():
    predictor = fit_model("boosting", *make_heteroscedastic_data(300)).predictor
    invalid_nodes = replace(predictor.spread_nodes, feature=predictor.spread_nodes.feature + 2)
    with pytest.raises(ValueError, match="indices"):
        replace(predictor, spread_nodes=invalid_nodes).check_width(2)
