"""Helpers that fit a regression family directly on arrays."""

import json

import numpy as np
import pandas as pd

from regstudio.base.settings import parse_settings
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.models.family import Problem


def fit_model(model, x, y, problem=None, **settings):
    """Fit the family `model` to `x` and `y`. `problem` has additional fields of `Problem`."""
    family, terms = REGRESSION_FAMILIES[model], [f"x{column}" for column in range(x.shape[1])]
    return family.fit_within_limits(
        Problem(x, y, terms, **(problem or {})), parse_settings(family.settings, settings)
    )


def make_regression_data(rows=200, columns=5, seed=0):
    """Return `x` and `y`, the sum of a linear term, a sine term and Gaussian noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return x, 10 + 3 * x[:, 0] + 2 * np.sin(2 * x[:, 1]) + rng.normal(size=rows)


def make_heteroscedastic_data(row_count, seed=0):
    """Return `x` and a linear `y` whose noise has the standard deviation `x[:, 0]`."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.2, 3, size=(row_count, 2))
    return x, 2 * x[:, 1] + x[:, 0] * rng.normal(size=row_count)


def load_r_case(reference, name):
    """Return the design matrix, the target and R's reference results for the case `name`."""
    case = json.loads((reference / "r" / "expected.json").read_text())["cases"][name]
    frame = pd.read_csv(reference / "r" / case["file"])
    for column, categories in case.get("levels", {}).items():
        frame[column] = pd.Categorical(frame[column], categories)
    x = pd.get_dummies(frame[case["features"]], drop_first=True).to_numpy(float)
    return x, frame[case["target"]].to_numpy(float), case


def get_coefficients(predictor):
    return np.append(predictor.intercept, predictor.weights)


def compute_standard_errors(predictor):
    return np.sqrt((predictor.covariance_root**2).sum(axis=1))


def join_note_texts(result):
    return " ".join(note.text for note in result.notes)
