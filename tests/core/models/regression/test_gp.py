import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from regstudio.base.errors import StudioError
from regstudio.base.progress import Progress
from regstudio.models.family import LabeledData, Problem, ProblemShape
from regstudio.models.regression.gp import GP
from regstudio.models.regression.gp.posterior import GpPrior
from regstudio.models.regression.gp.search import apply_log_steps, compute_nll_and_gradient
from regstudio.prediction.predictors.gp import factorize_with_jitter
from regstudio.prediction.predictors.kernels import Kernel

FIXED_PRIOR = {"search": "none", "length_scale": 1.5, "signal_variance": 2.0, "noise": 0.3}
REFERENCE_KERNELS = {
    "rbf": kernels.RBF(1.5),
    "matern32": kernels.Matern(1.5, nu=1.5),
    "matern52": kernels.Matern(1.5, nu=2.5),
    "rational_quadratic": kernels.RationalQuadratic(1.5, 1.0),
}


def make_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 3))
    return LabeledData(x, 5 + np.sin(2 * x[:, 0]) + x[:, 1] / 2 + 0.1 * rng.normal(size=row_count))


def fit_gp(data, problem_fields=None, **settings):
    return GP.fit(Problem(*data, "abc", **(problem_fields or {})), GP.settings(**settings))


NEW_DATA = make_data(200, seed=1)


def compute_rmse(result):
    return np.sqrt(np.mean((result.predictor.predict(NEW_DATA.x) - NEW_DATA.y) ** 2))


@pytest.mark.parametrize("kernel", REFERENCE_KERNELS)
def test_mean_variance_and_likelihood_match_sklearn(kernel):
    x, y = data = make_data(60)
    covariance = 2.0 * REFERENCE_KERNELS[kernel] + kernels.WhiteKernel(0.3**2)
    estimator = GaussianProcessRegressor(covariance, alpha=2e-8, optimizer=None)
    mean, spread = estimator.fit(x, y - y.mean()).predict(NEW_DATA.x, return_std=True)
    result = fit_gp(data, kernel=kernel, **FIXED_PRIOR)
    estimate = result.predictor.compute_estimate(NEW_DATA.x)
    np.testing.assert_allclose(estimate.point, mean + y.mean(), rtol=1e-8)
    np.testing.assert_allclose(estimate.upper_spread, spread, rtol=1e-7)
    expected = estimator.log_marginal_likelihood_value_
    assert result.facts["log_marginal_likelihood"] == pytest.approx(expected)


@pytest.mark.parametrize("kernel", [*REFERENCE_KERNELS, "linear"])
def test_gradient_matches_finite_differences(kernel):
    x, y = make_data(25)
    prior = GpPrior(Kernel(kernel, 0.7), np.zeros(3), np.array([0.8, 1.5, 3]), 1.2, 0.4, 1e-8)

    def compute_nll(steps):
        return compute_nll_and_gradient(apply_log_steps(prior, steps), x, y - 5)[0]

    differences = [(compute_nll(step) - compute_nll(-step)) / 2e-5 for step in 1e-5 * np.eye(6)]
    np.testing.assert_allclose(compute_nll_and_gradient(prior, x, y - 5)[1], differences, atol=1e-5)


def test_leave_one_out_estimate_matches_refit():
    x, y = data = make_data(40)
    estimate = fit_gp(data, **FIXED_PRIOR).predict_out_of_sample()
    estimator = GaussianProcessRegressor(
        2.0 * kernels.RBF(1.5) + kernels.WhiteKernel(0.3**2), optimizer=None
    ).fit(x[1:], y[1:] - y.mean())
    mean, spread = estimator.predict(x[:1], return_std=True)
    assert estimate.point[0] == pytest.approx(mean[0] + y.mean())
    assert estimate.upper_spread[0] == pytest.approx(spread[0])


def test_search_on_few_rows_disables_leave_one_out_estimate():
    assert fit_gp(make_data(60)).predict_out_of_sample is None


def test_gradient_search_recovers_feature_ranking_and_noise():
    result = fit_gp(make_data(300))
    assert result.importance.values.argsort().tolist() == [2, 1, 0]
    assert result.facts["observation_noise"] == pytest.approx(0.1, rel=0.2)
    assert compute_rmse(result) < 0.15


def test_stochastic_search_accepts_only_improvements():
    history = fit_gp(make_data(60), search="stochastic").curves[0].series[0].y
    assert len(history) == 9
    assert history == sorted(history, reverse=True)
    assert history[-1] < history[0]


@pytest.mark.parametrize("search", ["gradient", "stochastic"])
def test_search_stops_on_request(search):
    problem_fields = {"progress": Progress(stop_requested=lambda: True)}
    assert len(fit_gp(make_data(60), problem_fields, search=search).curves[0].series[0].y) <= 2


def test_subset_methods_differ_and_improve_with_use_all_rows():
    errors = set()
    for method in ("farthest", "kmeans", "random"):
        settings = {"mode": "subset", "subset_size": 40, "subset_method": method, **FIXED_PRIOR}
        result = fit_gp(make_data(400), **settings)
        assert len(np.unique(result.predictor.training_rows, axis=0)) == 40
        assert compute_rmse(result) < compute_rmse(
            fit_gp(make_data(400), use_all_rows=False, **settings)
        )
        loo_rmse = np.sqrt(np.mean((result.predict_out_of_sample().point - make_data(400).y) ** 2))
        assert loo_rmse == pytest.approx(compute_rmse(result), rel=0.5)
        errors.add(compute_rmse(result))
    assert len(errors) == 3


@pytest.mark.parametrize("validation", [NEW_DATA, None])
@pytest.mark.parametrize("tolerance", [0, 0.25])
def test_smallest_subset_within_tolerance_is_selected(validation, tolerance):
    sizes = {"subset_min": 20, "subset_max": 200, "subset_count": 4, "subset_tolerance": tolerance}
    result = fit_gp(
        make_data(300), {"validation": validation}, mode="optimise", **sizes, **FIXED_PRIOR
    )
    series = result.curves[-1].series[0]
    assert series.x == [20, 80, 140, 200]
    acceptable_sizes = [
        size
        for size, rmse in zip(series.x, series.y, strict=True)
        if rmse <= min(series.y) * (1 + tolerance)
    ]
    assert len(result.predictor.training_rows) == acceptable_sizes[0]
    assert compute_rmse(result) == pytest.approx(
        compute_rmse(fit_gp(make_data(300), **result.resolved_settings, **FIXED_PRIOR)), 1e-4
    )


def test_automatic_mode_is_exact_up_to_1000_rows():
    assert [GP.settings().count_stored_rows(row_count) for row_count in (1000, 1001)] == [1000, 500]


def test_row_limit_is_enforced_by_cost_estimate_and_predictor():
    with pytest.raises(StudioError, match="2,000") as error:
        GP.estimate_cost(ProblemShape(2001, 3), GP.settings(mode="exact"))
    assert error.value.fixes[0].changes == {"settings": {"mode": "subset"}}
    with pytest.raises(ValueError, match="2,000"):
        replace(
            fit_gp(make_data(10)).predictor,
            training_rows=np.zeros((2001, 3)),
            weights=np.zeros(2001),
        )


def test_jitter_increases_by_factors_of_ten():
    assert factorize_with_jitter(np.ones((2, 2)) - 5e-7 * np.eye(2), 0, 1e-8)[1] == pytest.approx(
        1e-6
    )
    with pytest.raises(StudioError, match="not positive definite"):
        factorize_with_jitter(-np.eye(2), 0, 1e-8)
