"""Derivatives of the ordinal losses and convergence of the Newton solver."""

import numpy as np
import pytest

from family_helpers import join_note_texts
from level_helpers import fit_categorical_model, make_ordinal_data
from regstudio.models.ordinal.catalogue import ORDINAL_FAMILIES
from regstudio.models.solvers.newton import losses, solver
from regstudio.models.solvers.newton.objective import LinearModelSpec, PenalizedObjective

ODDS_MODEL = ORDINAL_FAMILIES["proportional_odds"]
LINKS = ("logit", "probit", "cloglog", "cauchit")
MARGINS = ("logistic", "hinge", "squared_hinge")
THRESHOLD_LOSSES = ("all_threshold", "immediate_threshold")
LOSSES = {
    **{link: lambda y, link=link: losses.build_cumulative_loss(y, link) for link in LINKS},
    **{f"all {m}": lambda y, m=m: losses.build_threshold_loss(y, m, False) for m in MARGINS},
    **{f"immediate {m}": lambda y, m=m: losses.build_threshold_loss(y, m, True) for m in MARGINS},
    "softmax": losses.build_softmax_loss,
    "adjacent": lambda y: losses.build_adjacent_category_loss(y, np.array([1, 2, 1])),
}


def estimate_jacobian(function, theta, step=1e-6):
    return np.array(
        [function(theta + delta) - function(theta - delta) for delta in step * np.eye(len(theta))]
    ) / (2 * step)


@pytest.mark.parametrize("name", LOSSES)
def test_gradient_and_hessian_match_finite_differences(name):
    x, y = make_ordinal_data(60)
    initial_intercepts = np.array([1.5, 0, -1.5] if name in LINKS else [0.5, 1, -1.0])
    free_mask, coupling = np.array([True, False, True, False]), np.eye(3) - 0.25
    spec = LinearModelSpec(
        "cumulative",
        LOSSES[name](y),
        initial_intercepts,
        free_mask,
        penalty_coupling=coupling,
        has_order_constraint=True,
    )
    objective = PenalizedObjective(x * [1, 5, 0.2, 1] + 3, np.ones(4, bool), spec, l2=2.0)
    theta = objective.build_initial_parameters() + np.random.default_rng(0).normal(
        0, 0.1, objective.parameter_count
    )
    iterate, tolerances = objective.evaluate_iterate(theta), {"rtol": 1e-5, "atol": 1e-5}
    np.testing.assert_allclose(
        iterate.gradient,
        estimate_jacobian(lambda p: objective.evaluate_iterate(p).objective_value, theta),
        **tolerances,
    )
    hessian = estimate_jacobian(lambda p: objective.evaluate_iterate(p).gradient, theta)
    np.testing.assert_allclose(objective.compute_hessian(iterate), hessian, **tolerances)
    np.testing.assert_allclose(
        objective.compute_hessian_product(iterate, theta), hessian @ theta, **tolerances
    )


def make_rare_class_data():
    """Return data on which unconstrained immediate-threshold cut points are out of order."""
    x, y = make_ordinal_data(160)
    return x, np.where((y == 1) & (np.arange(160) % 12 > 0), 0, y)


@pytest.mark.parametrize("loss", THRESHOLD_LOSSES)
@pytest.mark.parametrize("margin", ["logistic", "squared_hinge"])
def test_smooth_margins_match_constrained_optimiser(loss, margin):
    from scipy.optimize import minimize

    x, y = make_rare_class_data()
    signs = np.where(y[:, None] > np.arange(3), 1, -1)
    loss_mask = (loss == "all_threshold") | np.isin(y[:, None] - np.arange(3), (0, 1))

    def compute_objective(p):
        margins = signs * ((x @ p[3:])[:, None] - p[:3])
        margin_losses = (
            np.logaddexp(0, -margins) if margin == "logistic" else np.maximum(1 - margins, 0) ** 2
        )
        return (margin_losses[loss_mask].sum() + 3 * p[3:] @ p[3:] / 2) / len(y)

    ordering = {"type": "ineq", "fun": lambda p: np.diff(p[:3])}
    expected = minimize(
        compute_objective, np.zeros(7), method="SLSQP", constraints=ordering, tol=1e-13
    ).x
    predictor = fit_categorical_model(ODDS_MODEL, x, y, loss=loss, margin=margin, l2=3).predictor
    np.testing.assert_allclose(
        [*-predictor.intercepts, *predictor.weights[:, 0]], expected, atol=1e-4
    )
    assert (expected[1] - expected[0] < 1e-6) == (loss == "immediate_threshold")
    assert predictor.compute_estimate(x).probabilities is None
    assert not predictor.compute_estimate(x).is_crossed.any()


@pytest.mark.parametrize("loss", THRESHOLD_LOSSES)
def test_hinge_matches_linear_program(loss):
    from scipy.optimize import linprog

    x, y = make_rare_class_data()
    rows, cuts = np.nonzero((loss == "all_threshold") | np.isin(y[:, None] - np.arange(3), (0, 1)))
    margins = np.where(y[rows] > cuts, 1, -1)[:, None] * np.hstack([-np.eye(3)[cuts], x[rows]])
    ordering = np.pad(-np.diff(np.eye(3), axis=0), ((0, 0), (0, 4 + len(rows))))
    expected = linprog(
        [0] * 7 + [1] * len(rows),
        np.vstack([np.hstack([-margins, -np.eye(len(rows))]), ordering]),
        [-1] * len(rows) + [0, 0],
        bounds=[(None, None)] * 7 + [(0, None)] * len(rows),
    )
    fit = fit_categorical_model(ODDS_MODEL, x, y, loss=loss, margin="hinge", l2=0)
    actual = np.append(-fit.predictor.intercepts, fit.predictor.weights[:, 0])
    assert np.maximum(1 - margins @ actual, 0).sum() == pytest.approx(expected.fun, rel=1e-5)
    assert fit.facts["converged"] == "yes"


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *(("proportional_odds", {"link": link}) for link in LINKS),
        ("proportional_odds", {"loss": "immediate_threshold", "free_features": ["x0"]}),
        ("adjacent_category", {}),
    ],
)
def test_conjugate_gradient_matches_direct_solver(model, settings, monkeypatch):
    x, y = make_ordinal_data(200, 30)
    x = x * np.geomspace(0.1, 100, 30) + x[:, :1]
    direct = fit_categorical_model(ORDINAL_FAMILIES[model], x, y, **settings).predictor
    monkeypatch.setattr(solver, "MAX_FAST_DIRECT_PARAMETERS", 0)
    iterative = fit_categorical_model(ORDINAL_FAMILIES[model], x, y, **settings).predictor
    np.testing.assert_allclose(iterative.weights, direct.weights, atol=1e-4)


@pytest.mark.parametrize("link", LINKS)
def test_solver_converges_with_extreme_outliers(link):
    x, y = make_ordinal_data(3000)
    x[:2, 0], y[:2] = (60, -60), (0, 3)
    fit = fit_categorical_model(ODDS_MODEL, x, y, link=link, l2=0)
    assert fit.facts["converged"] == "yes"
    assert not fit.notes


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *(("proportional_odds", {"link": link}) for link in LINKS),
        ("proportional_odds", {"loss": "all_threshold"}),
        ("continuation_ratio", {}),
        ("adjacent_category", {}),
    ],
)
@pytest.mark.parametrize("is_complete", [True, False])
def test_separation_is_reported(model, settings, is_complete):
    x, y = make_ordinal_data(400)
    x[:, 3] = y + 0.1 * x[:, 3] if is_complete else (y == 3) & (np.arange(400) < 20)
    fit = fit_categorical_model(ORDINAL_FAMILIES[model], x, y, l2=0, **settings)
    assert "no finite estimate" in join_note_texts(fit)
    assert fit.facts["converged"] == "no"
    assert fit.predictor.covariances is None
    penalised = fit_categorical_model(ORDINAL_FAMILIES[model], x, y, l2=0.01, **settings)
    assert penalised.facts["converged"] == "yes"
    assert ("Separation" in join_note_texts(penalised)) == is_complete


@pytest.mark.parametrize(
    "model",
    [
        family_id
        for family_id, family in ORDINAL_FAMILIES.items()
        if hasattr(family.settings(), "tolerance")
    ],
)
def test_iteration_limit_is_reported(model):
    fit = fit_categorical_model(ORDINAL_FAMILIES[model], *make_ordinal_data(), iterations=2)
    assert fit.facts["converged"] == "no"
    assert "did not converge in 2 iterations" in join_note_texts(fit)


@pytest.mark.parametrize("model", ["proportional_odds", "continuation_ratio", "adjacent_category"])
def test_cut_points_are_not_penalised(model):
    x, y = make_rare_class_data()
    probabilities = (
        fit_categorical_model(ORDINAL_FAMILIES[model], x, y, l2=1e12)
        .predictor.compute_estimate(x)
        .probabilities
    )
    np.testing.assert_allclose(probabilities[0], np.bincount(y) / len(y), atol=1e-7)


def test_unpenalised_fit_drops_collinear_column():
    x, y = make_ordinal_data()
    expected = fit_categorical_model(ODDS_MODEL, x, y, l2=0).predictor
    fit = fit_categorical_model(ODDS_MODEL, np.column_stack([x, x[:, 0] - x[:, 1]]), y, l2=0)
    assert "“x4”" in join_note_texts(fit)
    np.testing.assert_allclose(
        fit.predictor.covariances[:, :5, :5], expected.covariances, atol=1e-10
    )
