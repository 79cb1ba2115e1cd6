"""Output heads that convert a row's scores to a class index and probabilities.

There is a score s for each boundary k between two classes, and a higher score favours the higher
side. G is the link's distribution function.

cumulative    P(y ≤ k) = G(−s)
thresholds    the class index is the number of scores above 0; there are no probabilities
coral         the class index of `thresholds`, with the probabilities of `cumulative`
continuation  P(y = k | y ≥ k) = G(−s)
adjacent      ln P(y = k + 1) / P(y = k) = s
softmax       ln P(y = k + 1) / P(y = 0) = s
rank          a single score; the class whose index is nearest to it
"""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array
from regstudio.prediction.predictors.categorical.base import CategoricalEstimate

OrdinalLink = Literal["logit", "probit", "cloglog", "cauchit"]
HeadName = Literal[
    "cumulative", "thresholds", "coral", "continuation", "adjacent", "softmax", "rank"
]
HEADS_WITHOUT_PROBABILITIES = ("thresholds", "rank")

_MAX_EXPONENT = 700
_erfc = np.frompyfunc(math.erfc, 1, 1)


def _compute_bounded_exp(z: Array) -> Array:
    """Return exp(z), with `z` capped so that the result is finite."""
    return np.exp(np.minimum(z, _MAX_EXPONENT))


CDF_BY_LINK: dict[OrdinalLink, Callable[[Array], Array]] = {
    "logit": lambda z: 1 / (1 + _compute_bounded_exp(-z)),
    "probit": lambda z: np.asarray(_erfc(z / -math.sqrt(2)), np.float64) / 2,
    "cloglog": lambda z: -np.expm1(-_compute_bounded_exp(z)),
    "cauchit": lambda z: np.arctan2(1, -z) / np.pi,
}


def compute_softmax(logits: Array) -> Array:
    """Return the softmax of each row of `logits`."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def decode_scores(
    head: HeadName, link: OrdinalLink, scores: Array, observed_classes: Array
) -> CategoricalEstimate:
    """Decode `scores`, of shape (rows, boundaries between `observed_classes`), with `head`."""
    if head == "rank":
        return CategoricalEstimate.from_class_indices(
            np.searchsorted(observed_classes[:-1] / 2 + observed_classes[1:] / 2, scores[:, 0])
        )
    if head in ("adjacent", "softmax"):
        # A class without training rows still counts as a step.
        logits = (
            (scores * np.diff(observed_classes)).cumsum(axis=1) if head == "adjacent" else scores
        )
        return CategoricalEstimate.from_probabilities(
            compute_softmax(np.column_stack([np.zeros(len(scores)), logits]))
        )
    if head == "continuation":
        hazards, ones = CDF_BY_LINK[link](-scores), np.ones(len(scores))
        survival = np.column_stack([ones, (1 - hazards).cumprod(axis=1)])
        return CategoricalEstimate.from_probabilities(survival * np.column_stack([hazards, ones]))

    is_crossed = np.any(scores[:, 1:] > scores[:, :-1], axis=1)
    positive_count = (scores > 0).sum(axis=1)
    if head == "thresholds":
        return CategoricalEstimate(positive_count, None, is_crossed)
    # Crossed CDFs would give a negative probability, so they are sorted and the row is flagged.
    cdf = np.sort(CDF_BY_LINK[link](-scores), axis=1)
    probabilities = np.diff(cdf, axis=1, prepend=0.0, append=1.0)
    class_index = positive_count if head == "coral" else probabilities.argmax(axis=1)
    return CategoricalEstimate(class_index, probabilities, is_crossed)
