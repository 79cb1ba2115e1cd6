"""Tests of importing and calibrating Local Regression Studio models."""

import hashlib
import json
import math
import random

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import Model, StudioError
from regstudio.interfaces.cli import main

NUMERIC_FEATURE = {
    "name": "x",
    "type": "numeric",
    "fill": 3,
    "min": 1,
    "max": 5,
    "mean": 2,
    "sd": 4,
}
NUMERIC_FEATURE |= {"scaling": "none"}
IDENTITY_MODEL = {"kind": "linear", "intercept": 0, "coefficients": [1]}
SPLIT_NODE = {"leaf": False, "value": 0, "feature": 0, "threshold": 2}
SPLIT_NODE |= {"left": {"leaf": True, "value": 1}, "right": {"leaf": True, "value": 3}}


def make_artifact(model=IDENTITY_MODEL, features=(NUMERIC_FEATURE,), **overrides):
    """Return a Local Regression Studio model artifact with `overrides` as top-level keys."""
    header = {"artifactType": "local-regression-model", "schemaVersion": 10, "target": "y"}
    return header | {"preprocessor": {"features": list(features)}, "model": model, **overrides}


def import_artifact(content):
    """Import the artifact `content` and round-trip it through a package, as the page does."""
    return Model.from_bytes(Model.from_bytes(json.dumps(content).encode()).to_bytes())


def predict_values(content, values):
    return import_artifact(content).predict(pd.DataFrame({"x": values})).prediction.tolist()


def make_labeled_rows(row_count, seed):
    """Return `row_count` rows of y = x + 1 plus Student's t noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, row_count)
    return pd.DataFrame({"x": x, "y": x + 1 + rng.standard_t(3, row_count)})


def test_sample_artifacts_reproduce_reference_predictions(reference):
    paths = sorted((reference / "lrs").glob("*.ml*.json"))
    assert len(paths) == 12
    for path in paths:
        model = Model.from_bytes(regstudio.load(path).to_bytes())
        actual = model.predict(path.with_name("predict20.csv"))
        expected = pd.read_csv(path.with_name(path.name.split(".")[0] + "-predictions.csv"))
        np.testing.assert_allclose(actual.prediction, expected.prediction, rtol=0, atol=1e-9)
        assert actual[["lower", "upper"]].isna().all(axis=None)
        assert (model.record.metrics, model.approval.get_state()) == ({}, "draft")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"scaling": "none"}, [6, 3]),
        ({"scaling": "standard"}, [1, 0.25]),
        ({"scaling": "minmax"}, [1.25, 0.5]),
        ({"scaling": "minmax", "max": 1}, [0, 0]),
    ],
)
def test_numeric_features_are_scaled_and_imputed(changes, expected):
    assert predict_values(
        make_artifact(features=[NUMERIC_FEATURE | changes]), [6, None]
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("categories", "changes", "weights", "expected"),
    [
        (["a", "b", "__MISSING__"], {}, [1, 2, 3], [1, 2, 0, 3, 3]),
        (["a", "b", "__MISSING__"], {"baseline": "a"}, [2, 3], [0, 2, 0, 3, 3]),
        (["a", "__OTHER__"], {"fill": "a"}, [1, 2], [1, 2, 2, 1, 1]),
        (["b", "a", "__MISSING__"], {"encoding": "ordinal"}, [1], [1, 0, -1, 2, 2]),
        (["a", "__OTHER__"], {"encoding": "ordinal", "fill": "b"}, [1], [0, 1, 1, 1, 1]),
    ],
)
def test_categorical_features_are_encoded(categories, changes, weights, expected):
    column = {"name": "x", "type": "categorical", "fill": "__MISSING__", "encoding": "onehot"}
    column |= {"categories": categories} | changes
    content = make_artifact(IDENTITY_MODEL | {"coefficients": weights}, [column])
    assert predict_values(content, ["a", "b", "new", None, "None"]) == expected


@pytest.mark.parametrize(
    ("kind", "power", "z", "expected"),
    [
        ("log", None, 2, 1.5 * math.e**2),
        ("log10", None, 2, 150),
        ("sqrt", None, 3, 9),
        ("sqrt", None, -3, 0),
        ("boxcox", 0.5, 2, 4),
        ("boxcox", 0, 2, math.e**2),
        ("boxcox", -1, 0.999, 1000),
        ("yeojohnson", 0.5, 2, 3),
        ("yeojohnson", -1, 0.99, 99),
        ("yeojohnson", 0, -4, -2),
        ("yeojohnson", 2.1, -9, 1 - 1e10),
    ],
)
def test_target_transform_is_inverted(kind, power, z, expected):
    transform = {"type": kind, "lambda": power, "smearingFactor": 1.5}
    assert predict_values(make_artifact(targetTransform=transform), [z]) == pytest.approx(
        [expected], rel=1e-10
    )


@pytest.mark.parametrize(
    ("kernel", "kernel_value"),
    [
        ("rbf", math.exp(-0.5)),
        ("matern32", (1 + 3**0.5) * math.exp(-(3**0.5))),
        ("matern52", (1 + 5**0.5 + 5 / 3) * math.exp(-(5**0.5))),
        ("rq", 1.25**-2),
        ("linear", 3),
    ],
)
def test_gp_kernel_matches_closed_form_at_one_length_scale(kernel, kernel_value):
    settings = {"kernel": kernel, "lengthScale": 2, "signalVariance": 5, "rqAlpha": 2}
    gp_model = {"kind": "gp", "Xtrain": [[1]], "alpha": [2], "yMean": 7, "params": settings}
    assert predict_values(make_artifact(gp_model), [3]) == pytest.approx(
        [7 + 10 * kernel_value], rel=1e-12
    )


@pytest.mark.parametrize(
    ("activation", "hidden_output"),
    [("relu", 0), ("leakyRelu", -0.01), ("tanh", math.tanh(-1)), ("sigmoid", 1 / (1 + math.e))],
)
def test_network_activations_and_ensemble_mean_match_closed_form(activation, hidden_output):
    layers = [{"in": 1, "out": 2, "w": [2, 9], "b": [-3, 0]}]
    layers.append({"in": 2, "out": 1, "w": [4, 0], "b": [1]})
    network = {"kind": "ann", "layers": layers, "params": {"activation": activation}}
    network |= {"yMean": 10, "ySd": 2}
    assert predict_values(make_artifact(network), [1]) == pytest.approx([12 + 8 * hidden_output])
    ensemble = {"kind": "ann-ensemble", "models": [network, network | {"yMean": 20}]}
    assert predict_values(make_artifact(ensemble), [1]) == pytest.approx([17 + 8 * hidden_output])


@pytest.mark.parametrize(("weighting", "interpolated"), [("uniform", 15), ("distance", 12.5)])
def test_knn_exact_match_receives_all_weight(weighting, interpolated):
    settings = {"k": 2, "weighting": weighting, "distancePower": 1}
    model = {"kind": "knn", "Xtrain": [[0], [4], [9]], "ytrain": [10, 20, 90], "params": settings}
    assert predict_values(make_artifact(model), [4, 1]) == pytest.approx([20, interpolated])


def test_tree_threshold_is_inclusive_and_smearing_is_applied():
    smearing_options = {"targetTransform": {"type": "log10", "smearingFactor": 2}}
    trees = [{"root": SPLIT_NODE}] * 2
    for model in (
        {"kind": "tree", "root": SPLIT_NODE},
        {"kind": "forest", "trees": trees},
        {"kind": "gboost", "initial": 0, "trees": trees, "params": {"learningRate": 0.5}},
    ):
        assert predict_values(make_artifact(model, **smearing_options), [2, 2.1]) == pytest.approx(
            [20, 2000]
        )


def test_approved_package_is_verified_and_imported_as_draft():
    def make_package(expected):
        content = {"artifactType": "local-regression-approved-package", "schemaVersion": 2}
        content |= {"modelArtifact": make_artifact(), "approval": {"status": "approved"}}
        content["testVectors"] = [{"input": {"x": "1,200"}, "expectedPrediction": expected}]
        text = json.dumps(content, sort_keys=True, separators=(",", ":"))
        return content | {"integrity": {"value": hashlib.sha256(text.encode()).hexdigest()}}

    assert import_artifact(make_package(1200)).approval.get_state() == "draft"
    with pytest.raises(StudioError, match="self-test"):
        import_artifact(make_package(1201))
    with pytest.raises(StudioError, match="SHA-256"):
        import_artifact(make_package(1200) | {"approval": {"status": "retired"}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"some": "json"}, "not a model file"),
        (make_artifact(artifactType="local-regression-project"), "“project”, not a model"),
        (make_artifact(schemaVersion=11), "Update the studio"),
        (make_artifact({"kind": "svm"}), "svm"),
        (make_artifact(IDENTITY_MODEL | {"coefficients": [1, 2]}), "shape"),
        (make_artifact({"kind": "tree", "root": SPLIT_NODE | {"feature": 1}}), "indices"),
        (make_artifact({"kind": "tree", "root": SPLIT_NODE | {"left": None}}), "two branches"),
        (
            make_artifact(features=[NUMERIC_FEATURE | {"scaling": "standard", "sd": 0}]),
            "positive scale",
        ),
    ],
)
def test_invalid_artifact_raises(content, message):
    with pytest.raises(StudioError, match=message):
        import_artifact(content)


def test_truncated_or_deeply_nested_json_raises():
    text = json.dumps(make_artifact({"kind": "tree", "root": SPLIT_NODE})).encode()
    deeply_nested = text.replace(b'"root": ', b'"root": ' + b'{"left": ' * 100_000)
    for data in (text[:-1], text[:90], deeply_nested):
        with pytest.raises(StudioError):
            Model.from_bytes(data)


def test_maximum_depth_tree_is_imported():
    root = SPLIT_NODE
    for _ in range(63):
        root = SPLIT_NODE | {"left": root}
    assert predict_values(make_artifact({"kind": "forest", "trees": [{"root": root}]}), [0, 9]) == [
        1,
        3,
    ]


def test_mutated_artifact_raises_studio_error_or_predicts(reference):
    rng, rows = random.Random(0), pd.read_csv(reference / "lrs" / "predict20.csv")[:2]
    for name in ("linear", "robust", "quantile", "tree", "knn", "ann"):
        original = json.loads((reference / "lrs" / f"{name}.mlmodel.json").read_text())
        section_keys = ("model", "preprocessor", "targetTransform")
        for _ in range(25):
            parent = content = make_artifact(
                **json.loads(json.dumps({k: original[k] for k in section_keys}))
            )
            key = rng.choice(section_keys)
            while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.9:
                keys = list(child) if isinstance(child, dict) else range(len(child))
                parent, key = child, rng.choice(keys)
            parent[key] = rng.choice([None, "text", [], {}, 0, -1, 10**12, [[1]]])
            try:
                assert len(import_artifact(content).predict(rows)) == 2
            except StudioError:
                continue


def test_calibration_achieves_coverage_and_preserves_predictions():
    imported, test_rows = import_artifact(make_artifact()), make_labeled_rows(4_000, 0)
    coverages = []
    for seed in range(1, 31):
        actual = imported.calibrated(make_labeled_rows(99, seed), level=0.9).predict(test_rows)
        coverages.append(test_rows.y.between(actual.lower, actual.upper).mean())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015)
    np.testing.assert_array_equal(actual.prediction, test_rows.x)

    calibration_rows = make_labeled_rows(41, 1).rename(columns={"y": "lab"})
    calibration_rows.loc[0, "lab"] = np.nan
    model = Model.from_bytes(imported.calibrated(calibration_rows, outcome="lab").to_bytes())
    errors = (calibration_rows.x - calibration_rows.lab).dropna()
    scores = model.record.metrics["test"]
    assert (scores["rows"], scores["coverage"]) == (40, None)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert scores["interval_width"] == pytest.approx(2 * np.sort(abs(errors))[38])
    assert model.id != imported.id
    with pytest.raises(StudioError, match="no interval of its own"):
        model.predict(test_rows, interval="uncorrected")


def test_recalibration_restores_coverage_and_resets_approval():
    run = regstudio.train(make_labeled_rows(300, 0), "y", "forest", {"trees": 10})
    submitted = run.submit(owner="Owner", intended_use="Tests", max_rmse=9)
    shifted_rows = make_labeled_rows(2_000, 1).eval("y = y + 5")
    model = Model.from_bytes(submitted.calibrated(shifted_rows[:500]).to_bytes())
    assert regstudio.monitor(shifted_rows[500:], submitted).metrics["coverage"] < 0.6
    assert regstudio.monitor(shifted_rows[500:], model).metrics["coverage"] == pytest.approx(
        0.95, abs=0.03
    )
    assert model.approval.get_state() == "draft"
    with pytest.raises(StudioError, match="trained on"):
        run.model.calibrated(make_labeled_rows(300, 0))


def test_calibration_rejects_invalid_data():
    text = make_labeled_rows(50, 0).to_csv(index=False, lineterminator="\n").encode()
    dataset = {"fingerprint": {"value": hashlib.sha256(text).hexdigest()}}
    with pytest.raises(StudioError, match="trained on"):
        import_artifact(make_artifact(dataset=dataset)).calibrated(text.replace(b"\n", b"\r\n"))
    with pytest.raises(StudioError, match="needs 19 rows") as error_info:
        import_artifact(make_artifact()).calibrated(make_labeled_rows(9, 0))
    assert error_info.value.fixes[0].changes == {"level": 0.9}
    with pytest.raises(StudioError, match="above zero"):
        import_artifact(make_artifact(targetTransform={"type": "log"})).calibrated(
            make_labeled_rows(50, 0).assign(y=0)
        )


def test_subcommands_accept_and_identify_imported_model(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.json").write_text(json.dumps(make_artifact()))
    make_labeled_rows(50, 0).to_csv("rows.csv", index=False)
    for command, expected in {
        "verify m.json": "no bounds and no scores",
        "review m.json": "no bounds and no scores",
        "predict m.json rows.csv": '"none: imported, not calibrated"',
        "monitor rows.csv --model m.json": "no limit is set",
        "import m.json --out m.rsmodel": "not taken on trust",
        "calibrate m.rsmodel rows.csv --out c.rsmodel": "50 rows of rows.csv",
        "review c.rsmodel": "Imported from Local Regression Studio. Typically off",
    }.items():
        assert main(command.split()) == 0
        assert expected in capsys.readouterr().out
    assert b"not taken on trust" in regstudio.load("m.rsmodel").report()
    for command in ("import m.json --out m.json", "review m.rsmodel rows.csv"):
        assert main(command.split()) == 2
