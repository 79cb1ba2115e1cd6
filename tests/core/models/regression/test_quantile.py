import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import QuantileRegressor

from family_helpers import (
    fit_model,
    get_coefficients,
    load_r_case,
    make_heteroscedastic_data,
    make_regression_data,
)


def compute_pinball_loss(residuals, quantile):
    return np.maximum(quantile * residuals, (quantile - 1) * residuals).sum()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_fit_matches_r(reference, quantile):
    x, y, case = load_r_case(reference, f"rq_engel_{quantile}")
    model = fit_model("quantile", x, y, quantile=quantile).predictor
    np.testing.assert_allclose(get_coefficients(model), [*case["coefficients"].values()], rtol=1e-6)
    assert compute_pinball_loss(y - model.predict(x), quantile) == pytest.approx(
        case["pinball_loss_sum"], 1e-9
    )


def test_bounds_match_quantiles_of_confidence_level(reference):
    x, y, lower_case = load_r_case(reference, "rq_engel_0.1")
    upper_case = load_r_case(reference, "rq_engel_0.9")[2]
    model = fit_model("quantile", x, y, {"confidence_level": 0.8}).predictor
    (point, lower_spread, upper_spread, *_), multiplier = (
        model.compute_estimate(x[lower_case["rows"]]),
        model.compute_multiplier(0.8),
    )
    np.testing.assert_allclose(
        point - multiplier * lower_spread, lower_case["predictions"], rtol=1e-6
    )
    np.testing.assert_allclose(
        point + multiplier * upper_spread, upper_case["predictions"], rtol=1e-6
    )


@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.7])
def test_loss_matches_linear_program_optimum_on_tied_values(quantile):
    x, y = map(np.rint, make_regression_data())
    result = fit_model("quantile", x, y, quantile=quantile)
    sklearn_predictions = QuantileRegressor(quantile=quantile, alpha=0).fit(x, y).predict(x)
    actual = compute_pinball_loss(y - result.predictor.predict(x), quantile)
    assert actual == pytest.approx(
        compute_pinball_loss(y - sklearn_predictions, quantile), rel=1e-8
    )
    assert result.facts["converged"] == "yes"


def test_penalised_fit_matches_slsqp_solution_of_dual():
    x, y = make_regression_data(30, 3)
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), y / y.std()
    dual = minimize(
        lambda a: (a @ x) @ (a @ x) / (2 * 30 * 0.3) - a @ y,
        np.zeros(30),
        method="SLSQP",
        bounds=[(-0.75, 0.25)] * 30,
        constraints={"type": "eq", "fun": np.sum},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    model = fit_model("quantile", x, y, quantile=0.25, l2=0.3).predictor
    np.testing.assert_allclose(model.weights, dual.x @ x / (30 * 0.3), atol=1e-5)


def test_coefficients_are_independent_of_outlier_magnitude():
    x, y = make_regression_data()
    predictors = [
        fit_model("quantile", x, np.append(outlier, y[1:])).predictor for outlier in (1e3, 1e12)
    ]
    np.testing.assert_allclose(*map(get_coefficients, predictors), atol=1e-4)


def test_solution_on_50_000_rows_satisfies_optimality_conditions():
    x, y = make_heteroscedastic_data(50_000)
    model = fit_model("quantile", x, y, {"needs_spread": False}, quantile=0.9).predictor
    # At the optimum, the zero-residual (basic) rows have duals in [quantile - 1, quantile]
    # that cancel the subgradient of the other rows.
    design, residuals = np.column_stack([np.ones(len(y)), x]), y - model.predict(x)
    basic, nonbasic = np.split(np.argsort(abs(residuals)), [3])
    duals = np.linalg.solve(design[basic].T, ((residuals[nonbasic] < 0) - 0.9) @ design[nonbasic])
    assert abs(residuals[basic]).max() < 1e-5
    assert ((duals >= -0.1) & (duals <= 0.9)).all()


@pytest.mark.parametrize("quantile", [0.01, 0.5, 0.99])
def test_bounds_do_not_cross_when_quantile_lines_cross(quantile):
    model = fit_model("quantile", *make_heteroscedastic_data(300), quantile=quantile).predictor
    extreme_x = np.array([[-50.0, 1], [50.0, 1]])
    assert np.min(model.compute_half_widths(extreme_x)) < 0
    assert np.min(model.compute_estimate(extreme_x)[1:3]) > 0
