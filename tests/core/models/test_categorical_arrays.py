"""Ordinal and classification families on edge-case arrays."""

import numpy as np
import pytest

from level_helpers import fit_categorical_model, make_ordinal_data, round_trip_predictor
from regstudio.base.errors import StudioError
from regstudio.base.progress import Progress
from regstudio.models.classification.catalogue import CLASSIFICATION_FAMILIES
from regstudio.models.family import LabeledData
from regstudio.models.ordinal.catalogue import ORDINAL_FAMILIES

FAMILIES = ORDINAL_FAMILIES | CLASSIFICATION_FAMILIES
FAST_SETTINGS = {
    "frank_hall": {"trees": 3},
    "forest": {"trees": 5},
    "adaboost": {"estimators": 5},
    "ordinal_network": {"iterations": 30},
}
VARIANTS = [
    *((model, FAST_SETTINGS.get(model, {})) for model in FAMILIES),
    *((m, {"l2": 0}) for m in ("continuation_ratio", "adjacent_category", "logistic")),
    ("proportional_odds", {"link": "cloglog", "l2": 0, "free_features": ["x0"]}),
    ("proportional_odds", {"link": "cauchit", "l2": 0}),
    ("proportional_odds", {"loss": "immediate_threshold", "margin": "hinge"}),
    ("proportional_odds", {"loss": "all_threshold", "margin": "squared_hinge", "l2": 0}),
    ("ordinal_network", {"head": "corn", "iterations": 30}),
    ("frank_hall", {"base": "gaussian_nb"}),
    ("svm", {"kernel": "linear"}),
]


def generate_edge_cases():
    """Yield `(name, x, y)` for each degenerate or badly scaled dataset."""
    x, y = make_ordinal_data(60)
    yield "constant", np.full((60, 2), 0.1), y
    yield "collinear", np.column_stack([x, x[:, 0], 2 * x[:, 1], np.ones(60)]), y
    yield "wide", *make_ordinal_data(12, 170, class_count=3)
    yield "tiny", x[:2], np.arange(2)
    yield "two classes", x[:, :1], y // 2
    yield "one class per row", x[:24], np.arange(24)
    yield "uneven units", x * [1e4, 1e-6, 1, 1] + [0, 0, 1e8, 0], y


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=[v[0] for v in VARIANTS])
def test_estimates_are_valid_on_edge_cases(model, settings):
    for name, x, y in generate_edge_cases():
        x = abs(x) if FAMILIES[model].requires_non_negative else x
        fit = fit_categorical_model(FAMILIES[model], x, y, **settings)
        predictor, new_x = round_trip_predictor(fit), np.vstack([x, 1e9 * x[:2], -1e9 * x[:2]])
        predictor.check_width(x.shape[1])
        class_index, probabilities, is_crossed = predictor.compute_estimate(new_x)
        assert class_index.dtype == np.int32, name
        assert set(class_index) <= set(y), name
        assert "free_features" in settings or not is_crossed.any(), name
        assert predictor.compute_estimate(x[:0]).class_index.shape == (0,), name
        if predictor.has_probabilities:
            assert probabilities.min() >= 0, name
            np.testing.assert_allclose(probabilities.sum(axis=1), 1, err_msg=name)
        if fit.importance:
            assert np.isfinite(fit.importance.values).all(), name


@pytest.mark.parametrize("model", FAMILIES)
def test_fit_is_deterministic_and_predictions_are_batch_independent(model):
    (x, y), fractions = make_ordinal_data(120), []
    x = x - x.min()
    problem_fields = {
        "validation": LabeledData(x[:20], y[:20]),
        "progress": Progress(lambda fraction, *_: fractions.append(fraction)),
    }
    first, second = (
        fit_categorical_model(
            FAMILIES[model], x, y, fields, **FAST_SETTINGS.get(model, {})
        ).predictor
        for fields in (problem_fields, {"needs_curves": False, "needs_spread": False})
    )
    np.testing.assert_equal(first.compute_estimate(x), second.compute_estimate(x))
    assert [first.predict(row[None])[0] for row in x[:10]] == first.predict(x)[:10].tolist()
    assert np.mean(first.predict(x) == y) > 0.35
    assert fractions == sorted(fractions)
    assert all(0 <= fraction <= 1 for fraction in fractions)


@pytest.mark.parametrize("model", FAMILIES)
def test_single_class_target_is_rejected(model):
    with pytest.raises(StudioError, match="Every training row has the target “L1”"):
        fit_categorical_model(FAMILIES[model], np.eye(3), np.ones(3, int))


@pytest.mark.parametrize("model", CLASSIFICATION_FAMILIES)
def test_class_without_rows_is_never_predicted(model):
    x, y = make_ordinal_data(class_count=3)
    fit, expected = (
        fit_categorical_model(
            CLASSIFICATION_FAMILIES[model], x - x.min(), codes, **FAST_SETTINGS.get(model, {})
        )
        for codes in (2 * y, y)
    )
    probabilities = fit.predictor.compute_estimate(x).probabilities
    np.testing.assert_allclose(
        probabilities[:, ::2], expected.predictor.compute_estimate(x).probabilities
    )
    np.testing.assert_array_equal(fit.predictor.predict(x), 2 * expected.predictor.predict(x))
    assert "“L1” and “L3”" in fit.notes[0].text
