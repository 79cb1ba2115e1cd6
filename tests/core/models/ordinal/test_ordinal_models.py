"""Behaviour specific to each ordinal family."""

import numpy as np
import pytest

from family_helpers import join_note_texts
from level_helpers import fit_categorical_model, make_ordinal_data, round_trip_predictor
from regstudio.base.errors import StudioError
from regstudio.base.progress import NULL_PROGRESS
from regstudio.models.ordinal.catalogue import ORDINAL_FAMILIES
from regstudio.models.ordinal.network import FullBatchAdam
from regstudio.models.solvers.convergence import SolverHistory
from regstudio.models.solvers.network.passes import append_bias_column
from regstudio.models.solvers.network.weights import NetworkWeights
from regstudio.models.solvers.newton.losses import compute_threshold_signs

ODDS_MODEL, NETWORK = (ORDINAL_FAMILIES["proportional_odds"], ORDINAL_FAMILIES["ordinal_network"])
LINEAR_EQUIVALENTS = {
    "coral": (ODDS_MODEL, {"loss": "all_threshold", "margin": "logistic"}),
    "corn": (ORDINAL_FAMILIES["continuation_ratio"], {"link": "logit"}),
}


def build_optimizer(x, y, head, hidden_widths, l2):
    """Return a FullBatchAdam for a float64 tanh network on four ordered classes."""
    signs = compute_threshold_signs(y).T * ((head == "coral") | (y[:, None] >= np.arange(3)))
    weights = NetworkWeights([x.shape[1], *hidden_widths, 1 if head == "coral" else 3], np.float64)
    weights.initialize_uniform("tanh", np.random.default_rng(0))
    return FullBatchAdam(
        weights, np.array([1.0, 0, -1]), "tanh", (append_bias_column(x, np.float64), signs), l2
    )


@pytest.mark.parametrize("head", LINEAR_EQUIVALENTS)
def test_network_without_hidden_layer_matches_linear_model(head):
    (x, y), (family, settings) = make_ordinal_data(), LINEAR_EQUIVALENTS[head]
    expected = fit_categorical_model(family, x, y, l2=2, **settings).predictor
    fit = fit_categorical_model(NETWORK, x, y, head=head, hidden=[], l2=2)
    np.testing.assert_array_equal(round_trip_predictor(fit).predict(x), expected.predict(x))
    np.testing.assert_allclose(fit.predictor.weights, expected.weights)
    assert fit.predictor.has_probabilities
    assert "no hidden layer" in join_note_texts(fit)

    # The network's loss and optimiser converge to the same solution.
    optimizer = build_optimizer(x, y, head, [], l2=2)
    optimizer.minimize_objective(0.05, 1e-12, SolverHistory(NULL_PROGRESS, 2000))
    matrix = optimizer.weights.matrices[0]
    np.testing.assert_allclose(matrix[:-1] - expected.weights, 0, atol=1e-4)
    np.testing.assert_allclose(
        matrix[-1] + optimizer.loss.intercepts, expected.intercepts, atol=1e-4
    )


@pytest.mark.parametrize("head", LINEAR_EQUIVALENTS)
def test_network_gradient_matches_finite_differences(head, monkeypatch):
    monkeypatch.setattr("regstudio.models.ordinal.network.MAX_PASS_ACTIVATIONS", 1)
    optimizer = build_optimizer(*make_ordinal_data(150), head, [3, 2], l2=0.7)
    optimizer.evaluate_objective()
    gradients = optimizer.gradient.flat.copy(), optimizer.loss.intercept_gradient.copy()
    for values, gradient in zip(
        (optimizer.weights.flat, optimizer.loss.intercepts), gradients, strict=True
    ):
        for index, derivative in enumerate(gradient):
            values[index] += 1e-6
            forward = optimizer.evaluate_objective()
            values[index] -= 2e-6
            assert (forward - optimizer.evaluate_objective()) / 2e-6 == pytest.approx(
                derivative, abs=1e-5
            )
            values[index] += 1e-6


@pytest.mark.parametrize("head", LINEAR_EQUIVALENTS)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_network_learns_concentric_classes(head, activation):
    x = np.random.default_rng(0).normal(size=(1200, 2))
    y = np.searchsorted([0.8, 1.5], np.hypot(*x.T))
    fit = fit_categorical_model(NETWORK, x[:600], y[:600], head=head, activation=activation)
    estimate = round_trip_predictor(fit).compute_estimate(x[600:])
    assert np.mean(estimate.class_index == y[600:]) > 0.92
    assert not estimate.is_crossed.any()
    assert fit.facts["parameters"] == {"coral": 48 + 16 + 2, "corn": 48 + 34}[head]
    assert ("did not converge" in join_note_texts(fit)) == (fit.facts["converged"] == "no")
    assert "per parameter" not in join_note_texts(fit)


def test_network_warns_of_few_rows_per_parameter():
    fit = fit_categorical_model(NETWORK, *make_ordinal_data(198))
    assert fit.facts["rows_per_parameter"] == 2
    assert "may overfit" in join_note_texts(fit)
    assert "by heart" in join_note_texts(fit_categorical_model(NETWORK, *make_ordinal_data(50)))


@pytest.mark.parametrize(
    ("model", "settings", "option"),
    [
        ("proportional_odds", {"margin": "hinge"}, "margin"),
        ("proportional_odds", {"loss": "all_threshold", "link": "probit"}, "link"),
        ("proportional_odds", {"free_features": ["colour"]}, "free_features"),
        ("ordinal_ridge", {"l2": 0}, "l2"),
        ("frank_hall", {"base": "tree", "trees": 5}, "trees"),
        ("frank_hall", {"base": "gaussian_nb", "depth": 5}, "depth"),
        ("ordinal_network", {"hidden": [8, 0]}, "hidden"),
        ("ordinal_network", {"hidden": [], "learning_rate": 0.1}, "learning_rate"),
    ],
)
def test_ignored_or_invalid_settings_are_rejected(model, settings, option):
    with pytest.raises(StudioError) as error:
        fit_categorical_model(ORDINAL_FAMILIES[model], *make_ordinal_data(), **settings)
    assert error.value.option == option


def test_crossing_curves_are_reported_and_flagged():
    x, y = make_ordinal_data(60, class_count=5, seed=2)
    fit = fit_categorical_model(ODDS_MODEL, x, y, free_features=["x0", "x1", "x2", "x3"])
    predictor = round_trip_predictor(fit)
    estimate, curves = predictor.compute_estimate(x), -predictor.intercepts - x @ predictor.weights
    np.testing.assert_array_equal(estimate.is_crossed, (np.diff(curves) < 0).any(axis=1))
    assert fit.facts["crossing_rate"] == estimate.is_crossed.mean() > 0
    assert "curves cross" in join_note_texts(fit)
    assert estimate.probabilities.min() >= 0
    assert fit_categorical_model(ODDS_MODEL, x, y).facts["crossing_rate"] == 0


def test_ordinal_ridge_matches_rounded_ridge_on_ranks():
    from sklearn.linear_model import Ridge

    x, y = make_ordinal_data()
    expected = np.clip(np.rint(Ridge(alpha=30).fit(x, y).predict(2 * x)), 0, 3)
    fit = fit_categorical_model(ORDINAL_FAMILIES["ordinal_ridge"], x, y, l2=30)
    np.testing.assert_array_equal(round_trip_predictor(fit).predict(2 * x), expected)


@pytest.mark.parametrize("base", ["gaussian_nb", "tree", "forest"])
def test_frank_hall_matches_sum_of_sklearn_binary_predictions(base):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.tree import DecisionTreeClassifier

    settings, estimator = {
        "gaussian_nb": ({"smoothing": 0.5}, GaussianNB(var_smoothing=0.5)),
        "tree": (
            {"criterion": "entropy", "depth": 4},
            DecisionTreeClassifier(criterion="entropy", max_depth=4, random_state=1),
        ),
        "forest": (
            {"trees": 7, "row_fraction": 0.5},
            RandomForestClassifier(7, max_depth=10, max_samples=150, random_state=1),
        ),
    }[base]
    (x, y), new_x = make_ordinal_data(), make_ordinal_data(seed=1)[0]
    estimate = round_trip_predictor(
        fit_categorical_model(ORDINAL_FAMILIES["frank_hall"], x, y, base=base, **settings)
    ).compute_estimate(new_x)
    expected = np.sum([estimator.fit(x, y > cut).predict(new_x) for cut in range(3)], axis=0)
    np.testing.assert_array_equal(estimate.class_index, expected)
    assert estimate.probabilities is None


@pytest.mark.parametrize("empty_index", [0, 2, 4])
def test_empty_declared_class_is_rejected_or_has_zero_probability(empty_index):
    x, y = make_ordinal_data()
    y, problem_fields = y + (y >= empty_index), {"class_labels": list("abcde")}
    quoted_label = f"“{problem_fields['class_labels'][empty_index]}”"
    with pytest.raises(StudioError, match=quoted_label):
        fit_categorical_model(ORDINAL_FAMILIES["continuation_ratio"], x, y, problem_fields)
    supported_cases = [
        (ODDS_MODEL, {}),
        (ORDINAL_FAMILIES["adjacent_category"], {}),
        (NETWORK, {"iterations": 30}),
    ]
    if empty_index == 4:
        with pytest.raises(StudioError, match=quoted_label):
            fit_categorical_model(NETWORK, x, y, problem_fields, head="corn")
    else:
        supported_cases.append((NETWORK, {"head": "corn", "iterations": 30}))
    for family, settings in supported_cases:
        fit = fit_categorical_model(family, x, y, problem_fields, **settings)
        estimate = round_trip_predictor(fit).compute_estimate(x)
        assert quoted_label in join_note_texts(fit)
        assert not estimate.probabilities[:, empty_index].any()
        assert np.mean(estimate.class_index == y) > 0.4
