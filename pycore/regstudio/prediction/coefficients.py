"""Coefficient tables of linear models, in the units of the original columns."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.preprocessing.preprocessor import Term


def build_coefficient_table(predictor: LinearPredictor, terms: Sequence[Term]) -> pd.DataFrame:
    """Return the coefficients and any t-tests, by term. Dropped collinear terms are NaN."""
    offsets = np.array([term.offset for term in terms])
    scales = np.array([term.scale for term in terms])
    slopes = predictor.weights / scales
    table = pd.DataFrame(
        {"estimate": [predictor.intercept - slopes @ offsets, *slopes]},
        index=pd.Index(["(Intercept)", *(term.name for term in terms)], name="term"),
    )
    if predictor.covariance_root is not None and predictor.degrees_of_freedom is not None:
        from scipy.special import stdtr

        slope_root = predictor.covariance_root[1:] / scales[:, None]
        root = np.vstack([predictor.covariance_root[0] - offsets @ slope_root, slope_root])
        table["standard_error"] = np.linalg.norm(root, axis=1)
        table["statistic"] = table["estimate"] / table["standard_error"]
        table["p_value"] = 2 * stdtr(predictor.degrees_of_freedom, -abs(table["statistic"]))
    table.iloc[[column + 1 for column in predictor.collinear_columns]] = np.nan
    return table


_THRESHOLD_HEADS = ("cumulative", "thresholds", "coral")
_CAPTION_BY_HEAD = {
    "cumulative": "P(level ≤ cut) = G(cut point − Σ estimate × value), where G is the link.",
    "thresholds": "A row lies above each cut point that Σ estimate × value exceeds.",
    "coral": "The log odds of lying above a cut are Σ estimate × value − cut point.",
    "continuation": "A row that reaches a level stops there with probability "
    "G(−intercept − Σ estimate × value), where G is the link.",
    "adjacent": "Each estimate is the change in the log odds of one level higher against staying "
    "put. From the bottom level to the top, it applies once for each step.",
    "softmax": "Each estimate is the change in the log odds of a class against the first class.",
    "rank": "Each estimate is the change in rank, where the lowest level has rank 0.",
}


def get_coefficient_caption(predictor: CategoricalLinear) -> str:
    sign_note = "" if predictor.head == "softmax" else " A positive estimate favours higher levels."
    return _CAPTION_BY_HEAD[predictor.head] + sign_note


def build_categorical_coefficients(
    predictor: CategoricalLinear, terms: Sequence[Term], class_labels: Sequence[str]
) -> pd.DataFrame:
    """Return the coefficients and any z-tests of an ordinal or classification model, by term.

    Intercepts or cut points come first. A coefficient that differs between the linear scores has a
    row per score, named "term [Low|Medium]" or "term [class]". Terms omitted from the fit are NaN.
    """
    offsets = np.array([term.offset for term in terms])
    scales = np.array([term.scale for term in terms])
    slopes = predictor.weights / scales[:, None]
    intercepts = predictor.intercepts - offsets @ slopes
    intercept_name = "(Intercept)"
    if predictor.head in _THRESHOLD_HEADS:
        intercept_name, intercepts = "(Cut point)", -intercepts
    slopes[predictor.omitted_mask] = np.nan

    per_score = np.append(True, ~predictor.shared_mask) & (len(intercepts) > 1)
    row, column = np.nonzero(per_score[:, None] | (np.arange(len(intercepts)) == 0))
    names = [intercept_name, *(term.name for term in terms)]
    score_names = _format_score_names(predictor, class_labels)
    index = [
        f"{names[r]} [{score_names[k]}]" if per_score[r] else names[r]
        for r, k in zip(row, column, strict=True)
    ]
    estimates = np.vstack([intercepts, slopes])
    table = pd.DataFrame({"estimate": estimates[row, column]}, pd.Index(index, name="term"))

    if predictor.covariances is not None:
        errors = _compute_standard_errors(predictor.covariances, offsets, scales)[row, column]
        table["standard_error"] = np.where(table["estimate"].isna(), np.nan, errors)
        table["statistic"] = table["estimate"] / table["standard_error"]
        table["p_value"] = [math.erfc(abs(z) / math.sqrt(2)) for z in table["statistic"]]
    effects = table["estimate"].where(row > 0)
    if predictor.has_probabilities and predictor.link == "logit":
        table["odds_ratio"] = np.exp(effects.where(effects < 700))
    if predictor.head == "adjacent":
        table["bottom_to_top_effect"] = effects * (predictor.class_count - 1)
    if predictor.head in _THRESHOLD_HEADS and per_score[1:].any():
        table["spread"] = np.where(
            per_score[row] & (row > 0), np.ptp(estimates, axis=1)[row], np.nan
        )
    return table


def _format_score_names(predictor: CategoricalLinear, class_labels: Sequence[str]) -> list[str]:
    """Return the name of each linear score: a class for softmax, otherwise "lower|upper"."""
    labels = [class_labels[code] for code in predictor.observed_classes]
    return labels[1:] if predictor.head == "softmax" else [f"{a}|{b}" for a, b in pairwise(labels)]


def _compute_standard_errors(covariances: Array, offsets: Array, scales: Array) -> Array:
    """Return standard errors in original units, of shape (1 + term_count, score_count)."""
    origin = np.append(1.0, -offsets / scales)
    variances = covariances.diagonal(axis1=1, axis2=2)[:, 1:].T
    return np.vstack([np.sqrt(covariances @ origin @ origin), np.sqrt(variances) / scales[:, None]])
