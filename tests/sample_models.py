"""A small table with every kind of column, and a small model of every family."""

from functools import cache

import numpy as np
import pandas as pd

import regstudio
from regstudio.exchange.importers import import_model
from regstudio.models.catalogue import FAMILIES_BY_TARGET_KIND

REMARK_WORDS = ["rust", "crack", "worn", "clean", "dry", "bent", "loose", "new", "oily", "split"]
BASIC_FEATURES = ["load", "speed", "grade"]
ALL_FEATURES = [*BASIC_FEATURES, "day", "remark"]
# Settings that reduce training time and file size. Other families use their defaults.
FAST_SETTINGS = {
    "auto": {"candidates": 4},
    "forest": {"trees": 5},
    "boosting": {"stages": 10},
    "adaboost": {"estimators": 5},
    "network": {"hidden": [6], "epochs": 10},
}
STATE_LABELS = ["good", "fair", "poor"]
TARGETS_BY_KIND = {
    "number": ("wear", {}),
    "ordinal": ("state", {"levels": STATE_LABELS}),
    "class": ("state", {"target_kind": "class"}),
}
# Case name -> (target, options that select the family).
MODEL_CASES = {
    model if kind == "number" else f"{kind}_{model.removeprefix('ordinal_')}": (
        target,
        options | {"model": model},
    )
    for kind, catalogue in FAMILIES_BY_TARGET_KIND.items()
    for target, options in [TARGETS_BY_KIND[kind]]
    for model in catalogue
}


def make_sample_frame(rows=150, seed=0):
    """Return a table with numeric, categorical, date and text features, each about 5% missing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "load": rng.uniform(1, 9, rows),
            "speed": rng.normal(1000, 50, rows),
            "grade": rng.choice(["soft", "medium", "hard"], rows),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "remark": [" ".join(rng.choice(REMARK_WORDS, 5)) for _ in range(rows)],
        }
    )
    frame["speed"] += 30 * frame["load"]
    signal = 0.2 * frame["load"] + 0.5 * (frame["grade"] == "soft")
    frame["wear"] = np.exp(
        signal + 0.3 * frame["remark"].str.contains("rust") + rng.normal(0, 0.2, rows)
    )
    frame["state"] = pd.qcut(frame["wear"], 3, STATE_LABELS).astype(str)
    for name in ALL_FEATURES:
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    return frame


def make_prediction_rows(rows=30):
    """Return feature rows with missing values.

    Row 0 is out of range, row 1 has an unseen category, and row 2 is a multivariate outlier.
    """
    frame = make_sample_frame(rows, seed=1)[ALL_FEATURES]
    frame.loc[0, "load"] = 14.0
    frame.loc[1, "grade"] = "brittle"
    frame.loc[2, ["load", "speed"]] = [1.2, 1300.0]
    frame.loc[3, "grade"] = " SOFT"
    return frame.assign(x1=frame["load"], x2=frame["speed"])  # Inputs of an imported network.


def train_sample_model(kind, frame=None, features=ALL_FEATURES, settings=None, **options):
    """Train and return the model of `MODEL_CASES[kind]`, by default on the sample frame."""
    target, case_options = MODEL_CASES[kind]
    return regstudio.train(
        make_sample_frame() if frame is None else frame,
        target,
        features=features,
        settings=FAST_SETTINGS.get(case_options["model"], {}) | (settings or {}),
        **case_options | options,
    ).model


get_sample_model = cache(train_sample_model)


def train_multi_output_model():
    frame = make_sample_frame().assign(heat=lambda data: data["wear"] ** 0.5)
    return regstudio.train(
        frame, ["wear", "heat"], "network", FAST_SETTINGS["network"], BASIC_FEATURES
    ).model


def make_imported_model():
    """Return a network after export to the bbnet format and import."""
    network = train_sample_model(
        "network", features=["load", "speed"], settings={"activation": "tanh"}
    )
    return regstudio.Model(*import_model(network.export("bbnet")))


def make_peer_artifact(target, numeric_name, categorical_name, categories):
    """Return a linear model in the file format of Local Regression Studio.

    It predicts 3 + 2 * (x - 5) / 4 for the numeric value x, plus the index of the category.
    """
    features = [
        {"name": numeric_name, "type": "numeric", "fill": 5, "min": 1, "max": 9}
        | {"mean": 5, "sd": 4, "scaling": "standard"},
        {
            "name": categorical_name,
            "type": "categorical",
            "fill": categories[0],
            "categories": categories,
        }
        | {"encoding": "onehot"},
    ]
    return {
        "artifactType": "local-regression-model",
        "schemaVersion": 10,
        "target": target,
        "preprocessor": {"features": features},
        "model": {"kind": "linear", "intercept": 3, "coefficients": [2, *range(len(categories))]},
    }
