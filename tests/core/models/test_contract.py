"""Contract tests for every family in the regression catalogue."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import regstudio
from contract_helpers import get_enabling_settings, list_non_default_values
from regstudio.base.settings import get_setting_fields
from regstudio.models.catalogue import REGRESSION_FAMILIES

PREDICTION_COLUMNS = ["prediction", "lower", "upper"]
parametrize_families = pytest.mark.parametrize("model", REGRESSION_FAMILIES)


def make_frame(row_count=90, seed=0):
    """Return a frame with a nonlinear target, a categorical feature and missing values."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 7)), columns=[*"abcdef", "noise"])
    frame["kind"] = rng.choice(["x", "y", "z"], row_count)
    signal = 2 * frame.a + np.sin(2 * frame.b) + (frame.kind == "z")
    frame["y"] = 20 + signal + 0.3 * frame.pop("noise")
    frame.loc[::17, "c"] = np.nan
    return frame


FRAME, NEW_FRAME = make_frame(), make_frame(40, seed=1)


# A time-limited search would depend on the machine, so `candidates` terminates it.
DETERMINISTIC_SETTINGS = {"auto": {"seconds": 3600, "candidates": 5}}


def train_model(model, frame=FRAME, settings=None, **options):
    settings = DETERMINISTIC_SETTINGS.get(model, {}) | (settings or {})
    return regstudio.train(frame, "y", model, settings, **options)


@cache
def get_default_run(model):
    return train_model(model)


def predict_bounds(model, frame=NEW_FRAME, **options):
    """Return an array with the columns prediction, lower and upper."""
    return model.predict(frame, **options)[PREDICTION_COLUMNS].to_numpy()


@parametrize_families
def test_model_outperforms_mean_and_bounds_enclose_prediction(model):
    prediction, lower, upper = predict_bounds(get_default_run(model).model).T
    assert np.sqrt(np.mean((prediction - NEW_FRAME.y) ** 2)) < 0.8 * NEW_FRAME.y.std()
    assert (lower < prediction).all()
    assert (prediction < upper).all()


@parametrize_families
def test_same_seed_gives_identical_package(model):
    assert train_model(model).model.to_bytes() == get_default_run(model).model.to_bytes()


@parametrize_families
def test_recorded_recipe_reproduces_model(model):
    first = get_default_run(model).model
    assert regstudio.train(FRAME, **first.record.recipe).model.id == first.id


@parametrize_families
def test_single_row_prediction_matches_batch(model):
    fitted = get_default_run(model).model
    single_rows = np.vstack([predict_bounds(fitted, NEW_FRAME.iloc[[row]]) for row in (0, 7, 39)])
    np.testing.assert_allclose(single_rows, predict_bounds(fitted)[[0, 7, 39]], rtol=1e-9)


@parametrize_families
def test_save_and_load_preserve_predictions_and_bytes(model, tmp_path):
    fitted = get_default_run(model).model
    fitted.save(tmp_path / "m.rsmodel")
    loaded = regstudio.load(tmp_path / "m.rsmodel")
    for interval in fitted.pipeline.interval_kinds:
        expected = predict_bounds(fitted, interval=interval)
        np.testing.assert_allclose(predict_bounds(loaded, interval=interval), expected, rtol=1e-10)
    assert loaded.to_bytes() == fitted.to_bytes()


@parametrize_families
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_predictions_are_equivariant_to_target_scale(model, factor):
    scaled = train_model(model, FRAME.assign(y=FRAME.y * factor)).model
    expected = predict_bounds(get_default_run(model).model)
    np.testing.assert_allclose(predict_bounds(scaled) / factor, expected, atol=1e-3 * FRAME.y.std())


def make_wide_frame():
    extra_columns = np.random.default_rng(2).normal(size=(40, 45))
    return FRAME[:40].join(pd.DataFrame(extra_columns).add_prefix("w"))


EDGE_CASES = {
    "constant column": FRAME[:50].assign(b=3.0),
    "only a constant column": FRAME[:50][["y"]].assign(b=3.0),
    "nearly constant target": FRAME[:50].assign(y=[8.0] + [7.0] * 49),
    "collinear columns": FRAME[:50].assign(b=2 * FRAME.a, d=FRAME.a - FRAME.e),
    "repeated rows": pd.concat([FRAME[:5]] * 10),
    "more columns than rows": make_wide_frame(),
    "seven rows": FRAME[:7],
}


@parametrize_families
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_frames_give_finite_ordered_bounds(model, case):
    frame = EDGE_CASES[case]
    run = train_model(model, frame, features=[name for name in frame if name != "y"])
    loaded = regstudio.Model.from_bytes(run.model.to_bytes())
    prediction, lower, upper = predict_bounds(loaded, frame, level=0.5).T
    assert np.isfinite([prediction, lower, upper]).all()
    assert (lower <= upper).all()


# Subset settings take effect only if the row count exceeds the subset size.
SUBSET_MODE = {"mode": "subset", "subset_size": 30}
OPTIMISE_MODE = {"mode": "optimise", "subset_min": 20, "subset_max": 60, "use_all_rows": False}
SMALL_TABLE_SETTINGS = dict.fromkeys(("subset_size", "subset_method", "use_all_rows"), SUBSET_MODE)
SMALL_TABLE_SETTINGS |= dict.fromkeys(("subset_count", "subset_tolerance"), OPTIMISE_MODE)


@cache
def compute_prediction_bytes(model, settings):
    """Return the predictions under `settings` as bytes, or a sentinel if training is rejected."""
    try:
        run = train_model(model, settings=dict(settings), interval="uncorrected")
    except regstudio.StudioError as error:
        # Exceeding a limit counts as an effect. An out-of-range or ignored value does not.
        if "must be" in error.message or "ignored" in error.message:
            raise
        return b"refused"
    return predict_bounds(run.model).tobytes()


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (model, field.name)
        for model, family in REGRESSION_FAMILIES.items()
        for field in get_setting_fields(family.settings)
        if not field.hidden  # `plan` is covered by test_recorded_recipe_reproduces_model.
    ],
)
def test_every_setting_changes_predictions(model, name):
    fields = {
        field.name: field for field in get_setting_fields(REGRESSION_FAMILIES[model].settings)
    }
    base_settings = tuple(
        (get_enabling_settings(fields[name], fields) | SMALL_TABLE_SETTINGS.get(name, {})).items()
    )
    assert any(
        compute_prediction_bytes(model, (*base_settings, (name, value)))
        != compute_prediction_bytes(model, base_settings)
        for value in list_non_default_values(fields[name])
    )
