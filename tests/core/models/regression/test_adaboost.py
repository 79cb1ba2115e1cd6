import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.ensemble import AdaBoostRegressor

from family_helpers import fit_model, join_note_texts, make_regression_data
from regstudio.prediction.predictors.trees import compute_weighted_medians


def test_accuracy_matches_sklearn():
    (x, y), (new_x, new_y) = make_regression_data(600), make_regression_data(2000, seed=1)
    actual = fit_model("adaboost", x, y).predictor.predict(new_x)
    expected = AdaBoostRegressor(random_state=0).fit(x, y).predict(new_x)
    assert np.std(actual - new_y) == pytest.approx(np.std(expected - new_y), rel=0.06)


def test_weighted_medians_match_numpy():
    rng = np.random.default_rng(0)
    outputs, estimator_weights = rng.normal(size=(40, 9)), rng.random(9)
    expected = np.quantile(outputs, 0.5, axis=1, weights=estimator_weights, method="inverted_cdf")
    np.testing.assert_array_equal(
        compute_weighted_medians(outputs, estimator_weights[None])[0], expected
    )


def test_fit_stops_after_perfect_tree_with_note():
    x = np.rint(make_regression_data()[0])
    y = 5.0 * (x[:, 0] > 0)
    result = fit_model("adaboost", x, y)
    np.testing.assert_allclose(result.predictor.predict(x), y, atol=1e-6)
    assert "kept 1 of 50" in join_note_texts(result)


def test_learning_curve_ends_at_training_rmse():
    x, y = make_regression_data()
    result = fit_model("adaboost", x, y)
    rmse = np.sqrt(np.mean((result.predictor.predict(x) - y) ** 2))
    assert result.curves[0].series[0].y[-1] == pytest.approx(rmse)


def test_estimator_weight_count_must_match_tree_count():
    predictor = fit_model("adaboost", *make_regression_data()).predictor
    with pytest.raises(ValueError, match="shape"):
        replace(predictor, estimator_weights=predictor.estimator_weights[1:])
