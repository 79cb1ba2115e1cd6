import numpy as np
import pytest
from sklearn.linear_model import TweedieRegressor

from family_helpers import (
    compute_standard_errors,
    fit_model,
    get_coefficients,
    join_note_texts,
    load_r_case,
    make_regression_data,
)
from regstudio.base.errors import StudioError


def make_gamma_data():
    x, _ = make_regression_data(300, 3)
    return x, np.random.default_rng(1).gamma(8, np.exp(1 + 0.2 * x[:, 0] - 0.1 * x[:, 1]) / 8)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("glm_poisson_warpbreaks", "poisson"), ("glm_gamma_log_trees", "gamma")],
)
def test_fit_matches_r(reference, name, distribution):
    x, y, case = load_r_case(reference, name)
    result = fit_model("glm", x, y, distribution=distribution)
    model = result.predictor
    np.testing.assert_allclose(get_coefficients(model), [*case["coefficients"].values()], rtol=1e-6)
    standard_errors = [*case["standard_errors"].values()]
    np.testing.assert_allclose(compute_standard_errors(model), standard_errors, rtol=1e-6)
    np.testing.assert_allclose(model.predict(x[case["rows"]]), case["predictions"], rtol=1e-7)
    for fact in ("deviance", "null_deviance", "dispersion"):
        assert result.facts[fact] == pytest.approx(case[fact])
    assert (
        model.degrees_of_freedom > 10**6
        if distribution == "poisson"
        else model.degrees_of_freedom == 28
    )


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize("link", ["identity", "log", "inverse"])
@pytest.mark.parametrize(
    ("distribution", "power"),
    [("normal", 0), ("tweedie", 1.5), ("gamma", 2), ("inverse_gaussian", 3)],
)
def test_fit_matches_statsmodels(distribution, power, link):
    sm = pytest.importorskip("statsmodels.api")
    x, y = make_gamma_data()
    exponent = {"identity": 1, "inverse": -1}.get(link)
    statsmodels_link = sm.families.links.Power(exponent) if exponent else sm.families.links.Log()
    family = sm.families.Tweedie(statsmodels_link, var_power=power)
    expected = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-13)
    model = fit_model("glm", x, y, distribution=distribution, link=link).predictor
    np.testing.assert_allclose(get_coefficients(model), expected.params, atol=1e-6)
    np.testing.assert_allclose(compute_standard_errors(model), expected.bse, rtol=1e-5)
    variance = expected.scale * expected.mu**power + expected.get_prediction().se_mean ** 2
    np.testing.assert_allclose(model.compute_estimate(x).upper_spread, np.sqrt(variance), rtol=1e-5)


@pytest.mark.parametrize("power", [1, 1.5, 2, 3])
def test_penalised_fit_matches_sklearn(power):
    x, y = make_gamma_data()
    x[:, 2] = x[:, 0]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    model = fit_model("glm", x, y, distribution="tweedie", power=power, l2=0.4).predictor
    estimator = TweedieRegressor(power=power, alpha=0.4, tol=1e-10, solver="newton-cholesky").fit(
        x, y
    )
    np.testing.assert_allclose(model.weights, estimator.coef_, atol=1e-6)
    assert model.degrees_of_freedom is None


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("distribution", ["gamma", "inverse_gaussian", "tweedie"])
def test_estimates_are_equivariant_to_target_scale(distribution, factor):
    x, y = make_gamma_data()
    unscaled, scaled = (
        fit_model("glm", x, k * y, distribution=distribution).predictor for k in (1, factor)
    )
    np.testing.assert_allclose(
        np.divide(scaled.compute_estimate(x)[:3], factor),
        unscaled.compute_estimate(x)[:3],
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    ("distribution", "value"), [("poisson", -1), ("tweedie", -1), ("gamma", 0)]
)
def test_out_of_domain_target_is_rejected_with_valid_fix(distribution, value):
    x, y = make_gamma_data()
    y[:2] = value
    with pytest.raises(StudioError, match="fails in 2 training rows") as error:
        fit_model("glm", x, y, distribution=distribution)
    assert (
        fit_model("glm", x, y, **error.value.fixes[0].changes["settings"]).facts["converged"]
        == "yes"
    )


def test_log_link_requires_positive_mean():
    x, y = make_gamma_data()
    with pytest.raises(StudioError, match="mean is above 0"):
        fit_model("glm", x, -y, link="log")


def test_poisson_warns_of_overdispersion():
    x, y = make_gamma_data()
    assert "times as much" in join_note_texts(
        fit_model("glm", x, np.rint(30 * y), distribution="poisson")
    )


def test_estimates_are_finite_for_zero_count_group_and_extreme_rows():
    x, y = make_gamma_data()
    x[:, 2] = x[:, 2] > 1
    model = fit_model("glm", x, np.rint(y) * (1 - x[:, 2]), distribution="poisson").predictor
    assert model.predict(x[x[:, 2] == 1]).max() < 1e-6
    assert np.isfinite(model.compute_estimate(1e9 * x)[:3]).all()
