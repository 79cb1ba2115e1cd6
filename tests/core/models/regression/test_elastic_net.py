import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from family_helpers import fit_model, get_coefficients, join_note_texts, make_regression_data


@pytest.mark.parametrize("l1_ratio", [0.1, 0.5, 1.0])
@pytest.mark.parametrize(("row_count", "column_count"), [(200, 8), (20, 40)])
def test_coefficients_match_sklearn(l1_ratio, row_count, column_count):
    x, y = make_regression_data(row_count, column_count)
    x[:, 2] = 50 * x[:, 0] + 10 * x[:, 2]
    model = fit_model(
        "elastic_net", x, y, penalty=0.2, l1_ratio=l1_ratio, tolerance=1e-10
    ).predictor
    l1, l2 = 0.2 * l1_ratio, 0.2 * (1 - l1_ratio) / y.std()
    standardized = (x - x.mean(axis=0)) / x.std(axis=0)
    estimator = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6).fit(
        standardized, y
    )
    np.testing.assert_allclose(model.weights * x.std(axis=0), estimator.coef_, atol=1e-6)
    np.testing.assert_array_equal(model.weights == 0, estimator.coef_ == 0)
    np.testing.assert_allclose(model.predict(x), estimator.predict(standardized), atol=1e-6)


def test_zero_penalty_matches_least_squares_on_nearly_collinear_columns():
    x, y = make_regression_data()
    x[:, 1] = x[:, 0] + 1e-3 * x[:, 1]
    result = fit_model("elastic_net", x, y, penalty=0)
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), x]), y)[0]
    np.testing.assert_allclose(get_coefficients(result.predictor), expected, rtol=1e-6)
    assert result.facts["converged"] == "yes"


def test_zero_l1_ratio_matches_ridge():
    x, y = make_regression_data()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    expected = np.linalg.solve(x.T @ x + len(y) * 2 / y.std() * np.eye(5), x.T @ y)
    model = fit_model("elastic_net", x, y, penalty=2, l1_ratio=0).predictor
    np.testing.assert_allclose(model.weights, expected, rtol=1e-6)


def test_note_lists_zero_coefficients():
    result = fit_model("elastic_net", *make_regression_data(), penalty=1.5, l1_ratio=1)
    assert "4 coefficients to zero: “x1”, “x2”, “x3” and “x4”" in join_note_texts(result)
    assert "predicts the mean" in join_note_texts(
        fit_model("elastic_net", *make_regression_data(), penalty=100)
    )


def test_non_convergence_is_reported():
    result = fit_model("elastic_net", *make_regression_data(), iterations=1)
    assert result.facts["converged"] == "no"
    assert result.notes[0].fixes[0].changes == {"settings": {"iterations": 5}}
