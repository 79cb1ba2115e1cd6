"""Gaussian naive Bayes: in each class, the columns are independent and normal."""

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_index_array, check_invariant
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.heads import compute_softmax

# z-scores are clipped here so that their sum of squares stays finite.
_MAX_Z_SCORE = 1e100


class GaussianNaiveBayes(CategoricalPredictor, frozen=True, kw_only=True, tag="gaussian_classes"):
    """A Gaussian naive Bayes classifier. `deviations` holds the standard deviations."""

    columns: Array  # indices of the columns that were not constant in training
    priors: Array
    means: Array  # (observed classes, len(columns))
    deviations: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        check_index_array(self.columns, None, 2**31)
        check_float_array(self.priors, len(self.observed_classes))
        check_float_array(self.means, len(self.observed_classes), len(self.columns))
        check_float_array(self.deviations, *self.means.shape)
        check_invariant(
            (self.priors > 0).all() and (self.deviations > 0).all(), "priors and deviations > 0"
        )

    def check_width(self, width: int) -> None:
        check_index_array(self.columns, None, width)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        x = x[:, self.columns]
        logits = np.tile(np.log(self.priors) - np.log(self.deviations).sum(axis=1), (len(x), 1))
        for logit, means, deviations in zip(logits.T, self.means, self.deviations, strict=True):
            z = np.clip((x - means) / deviations, -_MAX_Z_SCORE, _MAX_Z_SCORE)
            logit -= np.einsum("ij,ij->i", z, z) / 2
        return CategoricalEstimate.from_probabilities(compute_softmax(logits))
