"""Frank and Hall's ordinal model: one binary classifier for y > k at each cut point k."""

import numpy as np

from regstudio.base.arrays import Array, check_invariant
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.bayes import GaussianNaiveBayes
from regstudio.prediction.predictors.categorical.trees import ForestClassifier


class FrankHallPredictor(
    CategoricalPredictor,
    frozen=True,
    kw_only=True,
    tag="counted_cuts",
    rename={"binary_classifiers": "cuts"},
):
    """An ordinal model whose class index is the number of positive binary predictions."""

    binary_classifiers: tuple[ForestClassifier | GaussianNaiveBayes, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_invariant(
            len(self.binary_classifiers) == len(self.observed_classes) - 1,
            "one binary classifier per cut point",
        )
        check_invariant(
            all(classifier.class_count == 2 for classifier in self.binary_classifiers),
            "binary_classifiers with class_count == 2",
        )

    @property
    def has_probabilities(self) -> bool:
        return False

    def check_width(self, width: int) -> None:
        for classifier in self.binary_classifiers:
            classifier.check_width(width)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        return CategoricalEstimate.from_class_indices(
            np.sum([classifier.predict(x) for classifier in self.binary_classifiers], axis=0)
        )
