import numpy as np
import pytest

from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.base.progress import Progress
from regstudio.models.family import LabeledData, Problem, ProblemShape
from regstudio.models.regression.network.family import NETWORK
from regstudio.models.solvers.network import passes, trainer
from regstudio.models.solvers.network.optimisers import Adam
from regstudio.models.solvers.network.passes import (
    SQUARED_ERROR,
    WEIGHTED_SQUARED_ERROR,
    Backpropagation,
    append_bias_column,
)
from regstudio.models.solvers.network.weights import NetworkWeights
from regstudio.prediction.predictors.activations import ACTIVATIONS


def make_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 3))
    return LabeledData(x, 5 + np.abs(x[:, 0]) + x[:, 1] / 2 + 0.1 * rng.normal(size=row_count))


TRAINING_DATA, NEW_DATA = make_data(200), make_data(100, seed=1)


def fit_network(data=TRAINING_DATA, problem_fields=None, **settings):
    problem = Problem(*data, "abc", **{"validation": NEW_DATA, **(problem_fields or {})})
    return NETWORK.fit(problem, NETWORK.settings(**{"epochs": 40, **settings}))


def compute_rmse(result, x=NEW_DATA.x):
    return np.sqrt(np.mean((result.predictor.predict(x) - NEW_DATA.y) ** 2))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", [(3, 2), (3, 5, 1), (3, 5, 4, 3, 2)])
def test_gradients_under_dropout_match_finite_differences(activation, widths):
    rng = np.random.default_rng(0)
    weights = NetworkWeights(widths, np.float64)
    weights.flat[:] = rng.normal(size=len(weights.flat))
    x, y = rng.normal(size=(6, 3)), rng.normal(size=(6, widths[-1]))
    mask, gradient = 1.25 * (rng.random(sum(widths[1:-1])) > 0.2), weights.create_zeros_like()
    backpropagation = Backpropagation(weights, activation, 6, SQUARED_ERROR, gradient)
    backpropagation.accumulate_gradient(append_bias_column(x, np.float64), y, mask.repeat(6))
    initial_weights = weights.flat.copy()

    def compute_loss(step):
        weights.flat[:] = initial_weights + step
        outputs = next(weights.to_layers(activation).iter_dropout_outputs(x, mask[None]))
        return SQUARED_ERROR.compute_mean(outputs, y)

    differences = [
        (compute_loss(step) - compute_loss(-step)) / 2e-6
        for step in 1e-6 * np.eye(len(initial_weights))
    ]
    np.testing.assert_allclose(gradient.flat, differences, atol=1e-5)


@pytest.mark.parametrize("prefer_gemv", [False, True])
def test_microbatched_gradient_matches_finite_differences_of_weighted_loss(
    monkeypatch, prefer_gemv
):
    monkeypatch.setattr(passes, "PREFER_GEMV", prefer_gemv)
    monkeypatch.setattr(passes, "MIN_GEMV_ROWS", 1)
    monkeypatch.setattr(passes, "MIN_GEMV_COLUMNS", 4)
    monkeypatch.setattr(trainer, "compute_microbatch_size", lambda _: 4)
    rng, widths = np.random.default_rng(0), (3, 2 * len(ACTIVATIONS), 5, 3)
    activations = ((*ACTIVATIONS, *ACTIVATIONS), ("tanh",) * 5, ("rslog", "linear", "sigmoid"))
    weights = NetworkWeights(widths, np.float64)
    weights.flat[:] = initial_weights = rng.normal(size=len(weights.flat)) / 2
    x, targets = rng.normal(size=(11, 3)), rng.random((11, 4))
    targets[:, -1] /= targets[:, -1].mean()
    config = trainer.TrainerConfig(activations, WEIGHTED_SQUARED_ERROR, "sgd", 11)
    arrays = trainer.TrainingArrays(append_bias_column(x, np.float64), targets)
    list(trainer.NetworkTrainer(weights, config, rng).train_epoch(arrays, 1.0))
    gradient = initial_weights - weights.flat

    def compute_loss(step):
        weights.flat[:] = initial_weights + step
        squared_errors = (weights.to_layers(activations).compute_outputs(x) - targets[:, :3]) ** 2
        return np.mean(squared_errors.sum(axis=1) * targets[:, 3])

    differences = [
        (compute_loss(step) - compute_loss(-step)) / 2e-6
        for step in 1e-6 * np.eye(len(initial_weights))
    ]
    np.testing.assert_allclose(gradient, differences, atol=1e-6)


def test_adam_matches_reference_update_rule():
    parameters, (expected, moment1, moment2) = np.zeros(4), np.zeros((3, 4))
    adam = Adam(parameters)
    for step, gradient in enumerate(np.random.default_rng(0).normal(size=(20, 4)), 1):
        moment1, moment2 = 0.9 * moment1 + 0.1 * gradient, 0.999 * moment2 + 0.001 * gradient**2
        expected -= 0.01 * moment1 / (1 - 0.9**step) / (np.sqrt(moment2 / (1 - 0.999**step)) + 1e-8)
        adam.apply_gradient(gradient, 0.01)
    np.testing.assert_allclose(parameters, expected, atol=1e-6)


def test_early_stopping_restores_best_epoch():
    result = fit_network(make_data(30), epochs=500, patience=5, learning_rate=0.03)
    _, validation, best = result.curves[0].series
    assert len(validation.y) == best.x[0] + 5 < 500
    assert compute_rmse(result) == pytest.approx(min(validation.y), rel=1e-4)


def test_fit_is_invariant_to_column_scale_without_validation_rows():
    scale = np.array([1e6, 1e-6, 1])
    result = fit_network(
        LabeledData(TRAINING_DATA.x * scale + 1e3, TRAINING_DATA.y), {"validation": None}
    )
    expected = compute_rmse(fit_network(problem_fields={"validation": None}))
    assert compute_rmse(result, NEW_DATA.x * scale + 1e3) == pytest.approx(expected, rel=0.01)
    assert expected < NEW_DATA.y.std() / 2


def test_divergence_error_suggests_lower_learning_rate():
    with pytest.raises(StudioError, match="diverged") as error:
        fit_network(optimiser="sgd", learning_rate=1.0)
    assert error.value.fixes[0].changes == {"settings": {"learning_rate": 0.1}}


@pytest.mark.parametrize("uncertainty", ["dropout", "ensemble"])
def test_spread_increases_far_from_training_rows(uncertainty):
    predictor = fit_network(uncertainty=uncertainty).predictor
    assert (
        predictor.compute_estimate(20 * NEW_DATA.x).upper_spread.mean()
        > 2 * predictor.compute_estimate(NEW_DATA.x).upper_spread.mean()
    )


def test_learning_curve_is_reported_each_epoch_until_stop_request():
    figures = []
    progress = Progress(lambda *report: figures.append(report[2]()), lambda: len(figures) == 3)
    assert fit_network(problem_fields={"progress": progress}).facts["epochs"] == 3
    assert [len(figure.series[0].y) for figure in figures] == [0, 1, 2]


@pytest.mark.parametrize(
    ("device_kind", "width", "severity"),
    [
        ("browser", 400, "info"),
        ("phone", 400, "warning"),
        ("browser", 600, "warning"),
        ("browser", 900, "critical"),
    ],
)
def test_parameter_count_note_has_expected_severity(device_kind, width, severity):
    with use_device(Device(device_kind, 10**9)):
        note = NETWORK.estimate_cost(
            ProblemShape(100, 8), NETWORK.settings(hidden=(width, width))
        ).notes[0]
    assert f"{width**2 + 11 * width + 1:,} parameters" in note.text
    assert note.severity == severity


def test_more_than_one_million_parameters_are_rejected():
    with pytest.raises(StudioError, match="limit is 1,000,000"):
        NETWORK.estimate_cost(ProblemShape(100, 8), NETWORK.settings(hidden=(1000, 1000)))
