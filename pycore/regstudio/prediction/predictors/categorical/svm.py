"""One-vs-one support vector classifiers: the class with the most pairwise votes is predicted."""

from itertools import pairwise

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_index_array, check_invariant
from regstudio.base.linalg import multiply_matrices
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.kernels import Kernel


class OneVsOne(
    CategoricalPredictor, frozen=True, kw_only=True, rename={"probability_model": "odds"}
):
    """Base class of one-vs-one classifiers.

    Pairs are ordered (0, 1), (0, 2), … (1, 2), …; a positive margin favors the first class.
    """

    intercepts: Array
    probability_model: CategoricalLinear | None = None  # maps decision values to probabilities

    def __post_init__(self) -> None:
        super().__post_init__()
        class_count = len(self.observed_classes)
        check_float_array(self.intercepts, class_count * (class_count - 1) // 2)
        if self.probability_model:
            self.probability_model.check_width(class_count)
            check_invariant(
                self.probability_model.class_count == class_count
                and self.probability_model.has_probabilities,
                "a probability_model with one probability per class",
            )

    @property
    def has_probabilities(self) -> bool:
        return self.probability_model is not None

    def get_scratch_size(self) -> int:
        return 2 * len(self.intercepts)

    def compute_margins(self, x: Array) -> Array:
        """Return the signed margins, of shape (rows, pairs)."""
        raise NotImplementedError

    def compute_decision_values(self, margins: Array) -> Array:
        """Return each class's sum of asinh(margin), of shape (rows, classes).

        The asinh keeps one large margin from dominating the sum.
        """
        first, second = np.triu_indices(len(self.observed_classes), 1)
        pair_scores = np.zeros(
            (len(margins), len(self.observed_classes), len(self.observed_classes))
        )
        pair_scores[:, first, second] = np.arcsinh(margins)
        return pair_scores.sum(axis=2) - pair_scores.sum(axis=1)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        margins, class_count = self.compute_margins(x), len(self.observed_classes)
        voted_classes = np.where(margins > 0, *np.triu_indices(class_count, 1))
        voted_classes += class_count * np.arange(len(x))[:, None]
        vote_counts = np.bincount(voted_classes.ravel(), minlength=class_count * len(x)).reshape(
            -1, class_count
        )
        probabilities = (
            self.probability_model.compute_estimate(
                self.compute_decision_values(margins)
            ).probabilities
            if self.probability_model
            else None
        )
        return CategoricalEstimate.from_class_indices(vote_counts.argmax(axis=1), probabilities)


class LinearOneVsOne(OneVsOne, frozen=True, kw_only=True, tag="linear_contests"):
    """A one-vs-one linear SVM."""

    weights: Array  # (columns, pairs)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.weights, None, len(self.intercepts))

    def check_width(self, width: int) -> None:
        check_float_array(self.weights, width, None)

    def compute_margins(self, x: Array) -> Array:
        return multiply_matrices(x, self.weights) + self.intercepts


class KernelOneVsOne(
    OneVsOne,
    frozen=True,
    kw_only=True,
    tag="kernel_contests",
    rename={
        "center": "centre",
        "length_scale": "length",
        "training_rows": "rows",
        "support_counts": "counts",
    },
):
    """A one-vs-one kernel SVM."""

    has_training_rows = True

    kernel: Kernel
    center: Array
    length_scale: float
    training_rows: Array  # support vectors, by class; centered and divided by `length_scale`
    support_counts: Array  # number of support vectors per class
    weights: Array  # (support vectors, classes − 1): dual coefficients against each other class

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.center, None)
        check_float_array(self.training_rows, None, len(self.center))
        check_float_array(self.weights, len(self.training_rows), len(self.observed_classes) - 1)
        check_index_array(
            self.support_counts, len(self.observed_classes), len(self.training_rows) + 1
        )
        check_invariant(
            0 < len(self.training_rows) == self.support_counts.sum(),
            "support_counts that sum to len(training_rows) > 0",
        )
        check_invariant(self.length_scale > 0, "length_scale > 0")

    def check_width(self, width: int) -> None:
        check_float_array(self.center, width)

    def get_scratch_size(self) -> int:
        return super().get_scratch_size() + len(self.training_rows)

    def compute_margins(self, x: Array) -> Array:
        kernel_matrix = self.kernel.compute_matrix(
            (x - self.center) / self.length_scale, self.training_rows
        )
        return (
            compute_pairwise_sums(kernel_matrix, self.weights, self.support_counts)
            + self.intercepts
        )


class SyntheticOneVsOne(OneVsOne, frozen=True, kw_only=True, tag="synthetic_one_vs_one"):
    """A one-vs-one kernel classifier on synthetic centres, which are no rows of the table."""

    kernel: Kernel
    center: Array
    length_scale: float
    basis_centers: Array  # centered and divided by `length_scale`
    weights: Array  # (centres, pairs)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.center, None)
        check_float_array(self.basis_centers, None, len(self.center))
        check_float_array(self.weights, len(self.basis_centers), len(self.intercepts))
        check_invariant(len(self.weights) and self.length_scale > 0, "centres and length_scale > 0")

    def check_width(self, width: int) -> None:
        check_float_array(self.center, width)

    def get_scratch_size(self) -> int:
        return super().get_scratch_size() + len(self.basis_centers)

    def compute_margins(self, x: Array) -> Array:
        kernel_matrix = self.kernel.compute_matrix(
            (x - self.center) / self.length_scale, self.basis_centers
        )
        return multiply_matrices(kernel_matrix, self.weights) + self.intercepts


def compute_pairwise_sums(kernel_matrix: Array, weights: Array, counts: Array) -> Array:
    """Return the margins without intercepts, of shape (rows, pairs).

    `kernel_matrix` has shape (rows, support vectors), and `counts` is their number per class.
    """
    spans = pairwise([0, *np.cumsum(counts)])
    class_sums = np.stack(
        [
            multiply_matrices(kernel_matrix[:, start:stop], weights[start:stop])
            for start, stop in spans
        ],
        axis=1,
    )
    first, second = np.triu_indices(len(counts), 1)
    return class_sums[:, first, second - 1] + class_sums[:, second, first]
