"""Contract tests for every family in the ordinal and classification catalogues."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import regstudio
from contract_helpers import get_enabling_settings, list_non_default_values
from regstudio.base.settings import get_setting_fields
from regstudio.models.catalogue import FAMILIES_BY_TARGET_KIND

CLASS_LABELS = ["poor", "fair", "good", "best"]  # Neither ascending nor descending alphabetically.
FAMILIES = {
    f"{kind}:{family_id}": family
    for kind in ("ordinal", "class")
    for family_id, family in FAMILIES_BY_TARGET_KIND[kind].items()
}
parametrize_families = pytest.mark.parametrize("model", FAMILIES)
# A time-limited search would depend on the machine, so `candidates` terminates it.
FAST_SETTINGS = {"auto": {"seconds": 3600, "candidates": 4}, "forest": {"trees": 12}}
FAST_SETTINGS["frank_hall"] = {"trees": 4}


def make_frame(row_count=100, seed=0):
    """Return a frame with a four-class target, a categorical feature and missing values."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=[*"abcd"])
    frame["kind"] = rng.choice(["x", "y", "z"], row_count)
    signal = (
        1.5 * frame.a + frame.kind.map({"x": 1, "y": -2, "z": 4}) + 0.7 * rng.normal(size=row_count)
    )
    frame["y"] = np.array(CLASS_LABELS)[np.searchsorted([-1, 1, 3], signal)]
    frame.loc[::17, "c"] = np.nan
    return frame


FRAME, NEW_FRAME = make_frame(), make_frame(120, seed=1)


def train_model(model, frame=FRAME, settings=None, **options):
    """Train `model`, written as "target_kind:family_id", with FAST_SETTINGS as defaults."""
    kind, family = model.split(":")
    options |= {"levels": CLASS_LABELS} if kind == "ordinal" and frame.y.dtype.kind != "i" else {}
    settings = settings or {}
    if "base" not in settings:
        settings = FAST_SETTINGS.get(family, {}) | settings
    return regstudio.train(frame, "y", family, settings, target_kind=kind, **options)


def train_uncalibrated(model, *arguments, **options):
    """Train without the calibration folds, which dominate the run time."""
    options |= {"interval": "uncorrected"} if model.startswith("ordinal") else {}
    return train_model(model, *arguments, **options)


@cache
def get_default_run(model):
    return train_model(model)


def get_probabilities(predictions):
    return predictions.filter(regex="^p_")


@parametrize_families
def test_model_outperforms_majority_class_and_predicts_valid_values(model):
    fitted = get_default_run(model).model
    predictions = fitted.predict(NEW_FRAME)
    assert (predictions.prediction == NEW_FRAME.y).mean() > NEW_FRAME.y.value_counts(
        normalize=True
    ).max() + 0.05
    if fitted.pipeline.predictor.has_probabilities:
        assert sorted(get_probabilities(predictions)) == sorted(
            f"p_{class_label}" for class_label in CLASS_LABELS
        )
        assert (get_probabilities(predictions) >= 0).all(axis=None)
        np.testing.assert_allclose(get_probabilities(predictions).sum(axis=1), 1)
    else:
        assert get_probabilities(predictions).columns.empty
        assert fitted.record.metrics["test"]["log_loss"] is None
    if model.startswith("ordinal"):
        lower, predicted, upper, actual = (
            column.map(CLASS_LABELS.index)
            for column in (
                predictions.lower,
                predictions.prediction,
                predictions.upper,
                NEW_FRAME.y,
            )
        )
        assert predicted.between(lower, upper).all()
        assert actual.between(lower, upper).mean() > 0.85
    else:
        assert "lower" not in predictions


@parametrize_families
def test_seed_and_recorded_recipe_reproduce_model(model):
    first = get_default_run(model).model
    assert train_model(model).model.to_bytes() == first.to_bytes()
    assert regstudio.train(FRAME, **first.record.recipe).model.id == first.id


@parametrize_families
def test_single_row_and_loaded_model_predictions_match_batch(model):
    fitted = get_default_run(model).model
    expected = fitted.predict(NEW_FRAME)
    loaded = regstudio.Model.from_bytes(fitted.to_bytes())
    pd.testing.assert_frame_equal(loaded.predict(NEW_FRAME), expected, rtol=1e-10)
    single_rows = pd.concat([fitted.predict(NEW_FRAME.iloc[[row]]) for row in (0, 7)])
    pd.testing.assert_frame_equal(single_rows, expected.iloc[[0, 7]], rtol=1e-9)


@pytest.mark.parametrize("model", [model for model in FAMILIES if model.startswith("ordinal")])
def test_ordinal_model_depends_only_on_label_order(model):
    numeric_labels = dict(zip(CLASS_LABELS, [-5, 2, 10, 300], strict=True))
    actual = train_uncalibrated(model, FRAME.assign(y=FRAME.y.map(numeric_labels))).model.predict(
        NEW_FRAME
    )
    expected = get_default_run(model).model.predict(NEW_FRAME)
    assert actual.prediction.tolist() == expected.prediction.map(numeric_labels).tolist()
    np.testing.assert_allclose(get_probabilities(actual), get_probabilities(expected), atol=1e-9)


WIDE_FRAME = pd.DataFrame(np.random.default_rng(2).normal(size=(30, 30))).add_prefix("w")
EDGE_CASES = {
    "only a constant column": FRAME[:40][["y"]].assign(b=3.0),
    "constant and collinear columns": FRAME[:40].assign(b=2 * FRAME.a, d=3.0),
    "more columns than rows": FRAME[:30].join(WIDE_FRAME),
    "one row of each level": FRAME.drop_duplicates("y"),
}


@parametrize_families
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_frames_give_valid_predictions(model, case):
    frame = EDGE_CASES[case]
    features = [name for name in frame if name != "y"]
    run = train_uncalibrated(model, frame, features=features, split=(100, 0, 0))
    predictions = regstudio.Model.from_bytes(run.model.to_bytes()).predict(frame)
    assert predictions.prediction.isin(CLASS_LABELS).all()
    assert np.isfinite(get_probabilities(predictions).to_numpy(float)).all()


@parametrize_families
def test_single_row_class_is_in_training_set_and_supports_cross_validation(model):
    frame = pd.concat([FRAME[FRAME.y != "best"][:45], FRAME[FRAME.y == "best"][:1]])
    run = train_model(model, frame, folds=2)
    assert "best" in run.predictions("train").actual.tolist()
    assert run.metrics["cross_validation"]["rows"] == run.metrics["train"]["rows"]


@cache
def compute_prediction_csv(model, settings):
    predictions = train_uncalibrated(model, settings=dict(settings)).model.predict(NEW_FRAME)
    return predictions.to_csv()


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (model, field.name)
        for model, family in FAMILIES.items()
        for field in get_setting_fields(family.settings)
        # `store_rows` needs a blend with a kernel member: see test_distillation.py.
        if not field.hidden and field.name != "store_rows"
    ],
)
def test_every_setting_changes_predictions(model, name):
    fields = {field.name: field for field in get_setting_fields(FAMILIES[model].settings)}
    field = fields[name]
    base_settings = tuple(get_enabling_settings(field, fields).items())
    assert any(
        compute_prediction_csv(model, (*base_settings, (name, value)))
        != compute_prediction_csv(model, base_settings)
        for value in ([("a",)] if field.column else list_non_default_values(field))
    )
