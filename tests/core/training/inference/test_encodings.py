"""Inferred encodings, against the errors of independent fits and the noise of simulations."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regstudio
from encoded_tables import EXPECTED_ENCODINGS, simulate_encoded_table
from regstudio import StudioError
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.training.dataset import build_dataset
from regstudio.training.level_effects import estimate_effects
from regstudio.training.preprocessed_data import preprocess_dataset
from regstudio.training.recipe import Setup
from simulated_tables import simulate_unstructured

CASES = Path(__file__).parent / "cases"
FRAME, NEW_ROWS = simulate_encoded_table(0), simulate_encoded_table(1)


def train_model(frame=FRAME, model="linear", **options):
    return regstudio.train(frame, "y", model, **{"split_by": "random"} | options)


def infer_encodings(source, target="y", **options):
    table = regstudio.read_table(source)
    dataset = build_dataset(table, Setup.from_options({"target": target} | options, table))
    return dataset.preprocessing.encodings | dataset.preprocessing.missing_indicators


def compute_rmse(model, rows, target="y"):
    return float(((model.predict(rows)["prediction"] - rows[target]) ** 2).mean() ** 0.5)


@pytest.fixture(scope="module")
def run():
    return train_model()


@pytest.mark.parametrize("family", ["linear", "ridge", "huber"])
@pytest.mark.parametrize(
    ("case", "target", "options", "expected_rmse"),
    [
        ("informative-missing", "repair_hours", {}, 1.07),
        ("integer-codes", "cost", {}, 1.67),
        ("high-cardinality", "rent", {"split_by": "random"}, 2.16),
    ],
)
def test_case_reaches_expected_error(case, target, options, expected_rmse, family):
    model = regstudio.train(CASES / f"{case}-a.csv", target, family, **options).model
    rows = pd.read_csv(CASES / f"{case}-a.new.csv")
    assert compute_rmse(model, rows, target) < 1.2 * expected_rmse


def test_unseen_code_is_flagged():
    model = regstudio.train(CASES / "integer-codes-a.csv", "cost", "linear").model
    status = model.predict(CASES / "integer-codes-a.new.csv")["status"]
    assert np.flatnonzero(status == "unseen category").tolist() == [len(status) - 1]


def test_repeated_sentences_are_text_and_names_are_not():
    remarks = regstudio.train(CASES / "repeated-remarks-a.csv", "cost", "linear", split_by="random")
    assert remarks.metrics["test"]["r2"] > 0.95
    rng = np.random.default_rng(0)
    faults, shifts = rng.integers(0, 5, 150), rng.integers(0, 6, 150)
    fault_words = np.array(["worn", "bent", "cracked", "loose", "burnt"])[faults]
    shift_words = np.array(["dawn", "noon", "dusk", "night", "start", "stop"])[shifts]
    frame = pd.DataFrame({"x": rng.normal(size=150), "y": 3.0 * faults + rng.normal(size=150)})
    sentences = [f"shaft {a} at {b}" for a, b in zip(fault_words, shift_words, strict=True)]
    assert infer_encodings(frame.assign(note=sentences)[:70]) == {"note": "text"}
    assert infer_encodings(frame.assign(note=sentences), split_by="random") == {}
    names = [f"{a}{b} Steel Works Ltd" for a, b in zip(fault_words, shift_words, strict=True)]
    assert infer_encodings(frame.assign(note=names)[:70], split_by="random") == {}


def test_inputs_that_span_decades_match_precomputed_logarithms():
    frame = pd.read_csv(CASES / "moody80.csv")
    logarithms = frame.assign(Re=np.log(frame["Re"]), roughness=np.log(frame["roughness"]))
    actual, expected = (
        regstudio.train(rows, "friction", "gp").metrics["test"]["rmse"]
        for rows in (frame, logarithms)
    )
    assert actual < 1.2 * expected


def test_simulated_table_reaches_its_noise(run):
    recipe = run.model.record.recipe
    assert recipe["encodings"] == EXPECTED_ENCODINGS
    assert recipe["missing_indicators"] == {"rating": True}
    assert compute_rmse(run.model, NEW_ROWS) < 1.2
    estimates = run.model.coefficients()["estimate"]
    terms = ["dose (log)", "wind (cosine 1)", "wind (sine 1)", "rating=(missing)", "shop (effect)"]
    expected = [1, 4 * np.cos(np.radians(20)), 4 * np.sin(np.radians(20)), 6, 1]
    assert estimates[terms].tolist() == pytest.approx(expected, rel=0.1, abs=0.25)


@pytest.mark.parametrize(
    ("encoding", "name", "period", "draw_values"),
    [
        ("radians", "a", 2 * np.pi, lambda rng: rng.uniform(-np.pi, np.pi, 150)),
        ("hours", "a", 24, lambda rng: rng.integers(0, 24, 150)),
        ("months", "a", 12, lambda rng: rng.integers(1, 13, 150)),
        ("weekdays", "weekday", 7, lambda rng: rng.integers(0, 7, 150)),
        ("days_of_year", "day_of_year", 365, lambda rng: rng.integers(1, 366, 150)),
    ],
)
def test_wave_is_cyclic_and_trend_is_not(encoding, name, period, draw_values):
    rng = np.random.default_rng(0)
    values, noise = draw_values(rng), rng.normal(size=150)
    frame = pd.DataFrame({name: values, "x": rng.normal(size=150)})
    wave = 5 * np.sin(2 * np.pi * values / period + 1)
    assert infer_encodings(frame.assign(y=wave + noise)) == {name: encoding}
    assert infer_encodings(frame.assign(y=9 * values / period + noise)) == {}


def test_flags_follow_encodings(run):
    row = {"wind": 10.0, "dose": 5.0, "tool": 230, "shop": "S3", "rating": 0.0}
    changes = [{}, {"wind": 370.0}, {"wind": -350.0}, {"rating": np.nan}, {"dose": 0.0}]
    result = run.model.predict(pd.DataFrame([row | change for change in changes]))
    assert result["status"].tolist() == ["ok", *["outside range"] * 2, "ok", "outside range"]
    assert result["prediction"][1:3].tolist() == pytest.approx([result["prediction"][0]] * 2)
    widths = result["upper"] - result["lower"]
    assert widths[3] < 1.5 * widths[0] < widths[4] < np.inf


def test_declared_cycle_flags_arc_without_training_values():
    frame = FRAME[(FRAME["wind"] > 60) & (FRAME["wind"] < 240)]
    model = train_model(frame, features=["wind"], encodings={"wind": "degrees"}).model
    status = model.predict(pd.DataFrame({"wind": [100, 460, 300, 10, -60]}))["status"]
    assert status.tolist() == ["ok"] + ["outside range"] * 4


def test_ordinary_tables_stay_plain():
    results = [infer_encodings(simulate_unstructured(seed)[0]) for seed in range(60)]
    assert sum(bool(set(result.values()) - {"effects"}) for result in results) <= 2
    assert infer_encodings(PENGUINS.path, PENGUINS.target) == {}
    assert infer_encodings(CONCRETE.path, CONCRETE.target) == {"age": "log"}


def test_each_fix_removes_only_its_encoding(run):
    inferred = EXPECTED_ENCODINGS | {"rating": True}
    notes = [note for note in run.notes if note.column in inferred and note.fixes]
    assert len(notes) == len(inferred)
    for note in notes:
        expected = inferred | {note.column: False if note.column == "rating" else "plain"}
        assert infer_encodings(FRAME, split_by="random", **note.fixes[0].changes) == expected


@pytest.mark.parametrize("options", [{"split": (100, 0, 0)}, {"infer_encodings": False}])
def test_plain_terms_match_least_squares(options):
    features = ["wind", "dose", "tool"]
    estimates = train_model(features=features, **options).model.coefficients()["estimate"]
    design = np.column_stack([np.ones(len(FRAME)), FRAME[features]])
    assert estimates.to_numpy() == pytest.approx(np.linalg.lstsq(design, FRAME["y"])[0])


def test_recorded_recipe_infers_nothing(run, monkeypatch):
    monkeypatch.setattr("regstudio.training.dataset.infer_encodings", None)
    assert regstudio.train(FRAME, **run.model.record.recipe).model.id == run.model.id
    model = regstudio.Model.from_bytes(run.model.to_bytes())
    pd.testing.assert_frame_equal(
        regstudio.Run.reopen(model, FRAME).predictions(), run.predictions()
    )
    released_setup = Setup.from_options({"target": "y", "split_by": "random"})
    assert build_dataset(regstudio.read_table(FRAME), released_setup).preprocessing.encodings == {}


def test_test_rows_affect_neither_encodings_nor_effects():
    first = train_model(split=(70, 15, 15))
    perturbed, rows = FRAME.copy(), first.outcomes.dataset.parts["test"]
    perturbed.loc[rows, ["wind", "dose", "y"]] *= -3
    assert first.model.record.recipe["encodings"] == EXPECTED_ENCODINGS
    assert train_model(perturbed, split=(70, 15, 15)).model.id == first.model.id


def test_effects_equal_best_linear_unbiased_predictions():
    # Mean squares of 32 and 2 give variances of 15 between levels and 2 within them.
    effects = estimate_effects(np.array([0.0, 2, 4, 6, 8, 10]), np.repeat([0, 1, 2], 2), 4)
    assert effects.tolist() == pytest.approx([-4 * 30 / 32, 0, 4 * 30 / 32, 0])


def test_training_term_excludes_own_target():
    rng = np.random.default_rng(0)
    levels = np.repeat(np.arange(300), 2)
    y = rng.normal(size=300)[levels] + rng.normal(size=600)
    frame = pd.DataFrame({"shop": [f"S{level}" for level in levels], "y": y})
    # A row's own target in its term would give a slope of 1 / shrinkage, which is 1.5.
    slope = train_model(frame).model.coefficients()["estimate"]["shop (effect)"]
    assert slope == pytest.approx(1, abs=0.2)


def test_min_max_scaling_leaves_no_negative_term():
    dataset = train_model(scaling="min_max").outcomes.dataset
    x = preprocess_dataset(dataset, dataset.parts["train"]).problem.x
    assert x.min() == 0


def test_declared_category_is_not_taken_for_groups():
    rng = np.random.default_rng(0)
    lots, x = np.repeat(np.arange(20), 6), rng.normal(size=120)
    frame = pd.DataFrame({"lot": lots, "x": x, "y": x + rng.normal(0, 3, 20)[lots]})
    assert regstudio.train(frame, "y", "linear").model.features == ["x"]
    declared = regstudio.train(frame, "y", "linear", encodings={"lot": "category"})
    assert "lot=7" in declared.model.coefficients().index


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encodings": {"rating": "log"}}, "needs positive values"),
        ({"encodings": {"shop": "hours"}}, "does not apply to “shop”"),
        ({"encodings": {"wnd": "degrees"}}, "Did you mean “wind”"),
        ({"missing_indicators": {"shop": True}}, "Only a number"),
    ],
)
def test_unsuitable_encoding_raises(options, message):
    with pytest.raises(StudioError, match=message):
        train_model(**options)


@pytest.mark.cpython_only
def test_exported_python_matches_model(run, tmp_path):
    run.model.export("python", tmp_path / "model.py")
    actual = runpy.run_path(str(tmp_path / "model.py"))["predict"](NEW_ROWS)
    assert actual["prediction"].tolist() == pytest.approx(
        run.model.predict(NEW_ROWS)["prediction"].tolist()
    )


def test_explanations_use_original_units(run):
    assert "[wind (cosine 1)] is cos(2π × wind / 360)." in run.model.equation()
    curve = run.partial_dependence("dose")["prediction"]
    assert np.polyfit(np.log(curve.index), curve, 1)[0] == pytest.approx(1, abs=0.1)
    assert run.partial_dependence("wind")["prediction"].idxmax() == pytest.approx(20, abs=15)
    step = FRAME.assign(y=10.0 * (FRAME["dose"] > 10))
    rules = train_model(step, "tree", features=["dose"], encodings={"dose": "log"}).model.rules()
    assert float(rules.splitlines()[0].strip("if dose≤:")) == pytest.approx(10, rel=0.1)


def test_continued_network_keeps_encodings_and_learns_new_code():
    parent = train_model(model="network", settings={"epochs": 5}, split=(70, 15, 15)).model
    rows = NEW_ROWS.replace({"tool": {104: 999}, "shop": {"S1": "S99"}})
    child = regstudio.train(rows, parent=parent).model
    assert child.record.recipe["encodings"] == EXPECTED_ENCODINGS
    assert "unseen category" in set(parent.predict(rows)["status"])
    assert "unseen category" not in set(child.predict(rows[rows["tool"] == 999])["status"])
    with pytest.raises(StudioError, match="the encoding of “wind”"):
        parent.export("bbnet")


def test_peak_that_is_taken_for_a_cycle_flags_values_of_another_turn():
    x, rng = np.linspace(20, 350, 34), np.random.default_rng(0)
    y = 10 * np.exp(-(((x - 180) / 70) ** 2)) + rng.normal(0, 0.5, 34)
    model = regstudio.train(pd.DataFrame({"temp_C": x, "y": y}), "y", "linear").model
    statuses = model.predict(pd.DataFrame({"temp_C": [200, 540, -180]}))["status"]
    assert statuses.tolist() == ["ok", "outside range", "outside range"]


def test_descriptive_labels_with_several_rows_each_keep_their_own_effects():
    grades = ("austenitic", "ferritic", "duplex")
    labels = [f"{grade} steel plate {mm} mm thick" for grade in grades for mm in (8, 10, 12, 16)]
    rng = np.random.default_rng(0)
    codes, x = rng.permutation(np.arange(60) % 12), rng.normal(size=60)
    frame = pd.DataFrame({"product": np.array(labels)[codes], "x": x})
    frame["y"] = x + rng.normal(0, 3, 12)[codes] + rng.normal(0, 0.2, 60)
    assert regstudio.train(frame, "y", "linear").metrics["test"]["rmse"] < 0.3


def test_round_setting_with_a_resonance_is_not_codes():
    rpm, rng = np.tile(np.arange(1000, 4000, 500), 6), np.random.default_rng(1)
    frame = pd.DataFrame({"rpm": rpm, "load": rng.uniform(size=36)})
    frame["y"] = 8 / (1 + ((rpm - 2500) / 200) ** 2) + frame["load"] + rng.normal(0, 0.2, 36)
    model = regstudio.train(frame, "y", "tree").model
    assert model.predict(pd.DataFrame({"rpm": [2490], "load": [0.5]}))["prediction"][0] > 6


@pytest.mark.parametrize(
    ("heading", "labels"),
    [
        ("Member", [*"ABCDEFGHIJ"]),
        ("Patients", [*"KLMNOP"]),
        ("customer", 48_211 * np.arange(3, 17)),
    ],
)
def test_individuals_with_an_effect_become_groups_without_stored_labels(heading, labels):
    rng = np.random.default_rng(0)
    codes, x = rng.permutation(np.arange(150) % len(labels)), rng.normal(size=150)
    frame = pd.DataFrame({heading: np.array(labels)[codes], "x": x})
    frame["y"] = x + rng.normal(0, 3, len(labels))[codes] + rng.normal(0, 0.2, 150)
    run = regstudio.train(frame, "y", "ridge")
    assert run.model.features == ["x"]
    assert run.metrics["known_groups"]["rmse"] < 0.4
