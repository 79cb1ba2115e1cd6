"""Classification trees. A node's value is its majority class's index in `observed_classes`."""

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_index_array, check_invariant
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.heads import compute_softmax
from regstudio.prediction.predictors.trees import TreeNodes

_MAX_FLOAT32_INPUT = 1e30


def to_float32(x: Array) -> Array:
    """Cast `x` to float32 as scikit-learn's trees do, so that each split gives the same result."""
    return np.clip(x, -_MAX_FLOAT32_INPUT, _MAX_FLOAT32_INPUT, out=np.empty(x.shape, np.float32))


class BaseTreeClassifier(CategoricalPredictor, frozen=True, kw_only=True):
    """Base class of tree-based classifiers."""

    nodes: TreeNodes

    def __post_init__(self) -> None:
        super().__post_init__()
        check_invariant(
            np.isin(self.nodes.value, np.arange(len(self.observed_classes))).all(),
            "a class index in each node",
        )

    def check_width(self, width: int) -> None:
        check_index_array(self.nodes.feature, None, width)

    def get_scratch_size(self) -> int:
        return len(self.nodes.roots)


class ForestClassifier(
    BaseTreeClassifier,
    frozen=True,
    kw_only=True,
    tag="class_trees",
    rename={"class_fractions": "shares"},
):
    """A tree or forest that predicts the mean of the leaves' class fractions."""

    class_fractions: Array  # (nodes, observed classes)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.class_fractions, len(self.nodes.value), len(self.observed_classes))
        check_invariant(
            (self.class_fractions >= 0).all() and np.allclose(self.class_fractions.sum(axis=1), 1),
            "non-negative class_fractions that sum to 1",
        )

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        total = np.zeros((len(x), len(self.observed_classes)))
        for leaves in self.nodes.find_leaves(to_float32(x)):
            total += self.class_fractions.take(leaves, axis=0)
        return CategoricalEstimate.from_probabilities(total / len(self.nodes.roots))


class SammeClassifier(
    BaseTreeClassifier,
    frozen=True,
    kw_only=True,
    tag="voting_trees",
    rename={"estimator_weights": "votes"},
):
    """A SAMME ensemble.

    Each tree adds its weight to one class and subtracts the same total from the other classes.
    """

    estimator_weights: Array  # the weight of each tree

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.estimator_weights, len(self.nodes.roots))
        check_invariant((self.estimator_weights > 0).all(), "estimator_weights > 0")

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        class_count = len(self.observed_classes)
        votes, rows = np.zeros((len(x), class_count)), np.arange(len(x))
        tree_predictions = self.nodes.compute_outputs(to_float32(x)).astype(np.intp)
        for class_index, weight in zip(
            tree_predictions, self.estimator_weights / self.estimator_weights.sum(), strict=True
        ):
            votes[rows, class_index] += weight
        return CategoricalEstimate.from_probabilities(
            compute_softmax(votes * class_count / (class_count - 1) ** 2)
        )
