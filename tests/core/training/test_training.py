import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.models.catalogue import REGRESSION_FAMILIES

FRAME = pd.read_csv(PENGUINS.path).dropna(subset=PENGUINS.target).reset_index(drop=True)


def train_model(frame=FRAME, model="ridge", **options):
    return regstudio.train(frame, PENGUINS.target, model, split=(70, 15, 15), **options)


def perturb_part(run, part):
    """Return FRAME with the numeric columns and `island` changed in the rows of `part`."""
    rows, perturbed = run.outcomes.dataset.parts[part], FRAME.copy()
    numeric_columns = perturbed.select_dtypes("number").columns
    perturbed.loc[rows, numeric_columns] = perturbed.loc[rows, numeric_columns] * 3 + 100
    perturbed.loc[rows, "island"] = "Elsewhere"
    return perturbed


@pytest.mark.parametrize(
    "options",
    [{"model": model} for model in REGRESSION_FAMILIES if model != "auto"]
    + [{"model": "tree", "search": "lhs"}, {"transform": "box_cox"}],
    ids=str,
)
def test_test_rows_do_not_affect_fitted_model(options):
    first = train_model(**options)
    second = train_model(perturb_part(first, "test"), **options)
    assert second.model.id == first.model.id
    assert second.metrics["test"] != first.metrics["test"]


def test_validation_rows_do_not_affect_preprocessing():
    first = train_model(transform="yeo_johnson")
    second = train_model(perturb_part(first, "validation"), transform="yeo_johnson")
    assert (
        second.model.pipeline.preprocessor.build_parameter_table()
        == first.model.pipeline.preprocessor.build_parameter_table()
    )
    assert second.model.pipeline.target_transform == first.model.pipeline.target_transform


def test_target_copy_is_excluded_from_features():
    run = train_model(
        FRAME.assign(mass_again=FRAME[PENGUINS.target], mass_kg=FRAME[PENGUINS.target] / 1000)
    )
    assert run.model.features == [*train_model().model.features, "mass_kg"]
    note_text = " ".join(note.text for note in run.notes)
    assert "Left out “mass_again”" in note_text
    assert "“mass_kg” alone nearly determines the target" in note_text


def test_metrics_use_original_units_under_target_transform():
    run = train_model(transform="log")
    rows = FRAME.iloc[run.outcomes.dataset.parts["test"]]
    errors = run.model.predict(rows)["prediction"] - rows[PENGUINS.target]
    assert run.metrics["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert 200 < run.metrics["test"]["rmse"] < 400
    assert "median" in run.model.interval


def test_cross_validation_matches_sklearn_pipeline():
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    run = regstudio.train(CONCRETE.path, CONCRETE.target, "ridge", {"penalty": 200}, folds=4)
    dataset, errors = run.outcomes.dataset, []
    x = dataset.frame[run.model.features].assign(age=np.log(dataset.frame["age"])).to_numpy()
    for fit_rows, holdout_rows in dataset.split.make_folds(dataset.parts["train"], 4, 1):
        pipeline = make_pipeline(StandardScaler(), Ridge(200)).fit(x[fit_rows], dataset.y[fit_rows])
        errors.extend(pipeline.predict(x[holdout_rows]) - dataset.y[holdout_rows])
    expected = np.sqrt(np.mean(np.square(errors)))
    assert run.metrics["cross_validation"]["rmse"] == pytest.approx(expected, rel=1e-9)


def test_separate_test_file_is_entire_test_set():
    test_frame = FRAME[300:].rename(columns=str.upper)
    run = train_model(FRAME[:300], test_file=test_frame)
    assert [run.metrics[part]["rows"] for part in ("train", "validation", "test")] == [255, 45, 42]
    errors = run.model.predict(test_frame)["prediction"] - FRAME[300:][PENGUINS.target]
    assert run.metrics["test"]["mae"] == pytest.approx(errors.abs().mean())


def test_predict_preserves_rows_and_index():
    rows = FRAME[:5].set_axis(list("vwxyz")).astype(object)
    rows.loc["w"] = None
    rows.loc["x", "island"] = "Atlantis"
    rows.loc["y", "bill_depth_mm"] = "broken"
    predictions = train_model().model.predict(rows)
    assert predictions.index.tolist() == list("vwxyz")
    assert predictions["status"].tolist() == ["ok", "imputed", "unseen category", "bad cell", "ok"]
    assert predictions["prediction"].notna().all()


def test_compare_shares_split_and_continues_after_error():
    with use_device(Device("phone", 400_000)):
        runs = dict(regstudio.compare(FRAME, PENGUINS.target, ["linear", "gp", "ridge"]))
    assert "budget is 0.4 MB" in runs["gp"].message
    assert runs["linear"].predictions().index.equals(runs["ridge"].predictions().index)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", {}, "empty"),
        (FRAME, {"target": "species"}, "“species” holds text"),
        (FRAME, {"target": "Body_mass"}, "Did you mean “body_mass_g”"),
        (FRAME[:2], {}, "Too few rows"),
        (FRAME[[PENGUINS.target]], {}, "no feature"),
        (FRAME, {"features": [PENGUINS.target]}, "cannot also be a feature"),
        (FRAME, {"model": "oracle"}, "no model “oracle”"),
        (FRAME, {"settings": {"penalty": -1}}, "must be a number from 0"),
        (FRAME, {"settings": {"trees": 5}}, "no setting “trees”"),
        (FRAME, {"sede": 4}, "Did you mean “seed”"),
        (FRAME, {"level": 95}, "from 0.5 up to 0.999"),
        (FRAME, {"split_by": "random", "split_column": "year"}, "would be ignored"),
    ],
)
def test_error_messages_identify_cause(data, options, cause):
    with pytest.raises(StudioError, match=cause):
        regstudio.train(data, **{"target": PENGUINS.target, "model": "ridge"} | options)


def test_predict_error_names_missing_column():
    with pytest.raises(StudioError, match="lacks the column “sex”"):
        train_model().model.predict(FRAME.drop(columns="sex"))


def test_compare_matches_separate_training_runs():
    models = ["tree", "elastic_net", "huber"]
    compared = dict(regstudio.compare(FRAME, PENGUINS.target, models, folds=3))
    for model in models:
        expected = regstudio.train(FRAME, PENGUINS.target, model, folds=3)
        assert compared[model].metrics == expected.metrics
        pd.testing.assert_frame_equal(compared[model].predictions(), expected.predictions())
