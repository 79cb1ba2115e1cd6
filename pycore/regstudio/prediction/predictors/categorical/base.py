"""The base class of ordinal and classification predictors."""

from typing import ClassVar, NamedTuple

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_index_array, check_invariant
from regstudio.base.memory import iter_chunks

MAX_PREDICTOR_CLASSES = 1_000


class CategoricalEstimate(NamedTuple):
    """Predicted class indices, with class probabilities where available."""

    class_index: Array  # (rows,), int32 codes
    probabilities: Array | None  # (rows, classes); None for a non-probabilistic model
    is_crossed: Array  # (rows,), True where the cumulative curves are out of order

    @classmethod
    def from_class_indices(
        cls, class_index: Array, probabilities: Array | None = None
    ) -> CategoricalEstimate:
        return cls(class_index, probabilities, np.zeros(len(class_index), bool))

    @classmethod
    def from_probabilities(cls, probabilities: Array) -> CategoricalEstimate:
        return cls.from_class_indices(probabilities.argmax(axis=1), probabilities)


class CategoricalPredictor(
    FittedStruct,
    frozen=True,
    kw_only=True,
    tag_field="form",
    rename={"class_count": "levels", "observed_classes": "seen"},
):
    """Base class of fitted ordinal and classification models.

    A row's prediction is independent of the other rows, and chunking bounds scratch memory.
    """

    # True if the arrays include training rows, which must be disclosed before a package is shared.
    has_training_rows: ClassVar[bool] = False

    class_count: int  # number of declared classes
    observed_classes: Array  # predictable class indices, ascending; others have probability 0

    def __post_init__(self) -> None:
        check_invariant(
            self.class_count <= MAX_PREDICTOR_CLASSES, f"at most {MAX_PREDICTOR_CLASSES} classes"
        )
        check_index_array(self.observed_classes, None, self.class_count)
        is_sorted = (self.observed_classes[1:] > self.observed_classes[:-1]).all()
        check_invariant(
            len(self.observed_classes) > 1 and is_sorted, "two or more sorted observed_classes"
        )

    @property
    def has_probabilities(self) -> bool:
        return True

    def check_width(self, width: int) -> None:
        """Raise ValueError unless the predictor accepts a matrix with `width` columns."""
        raise NotImplementedError

    def predict(self, x: Array) -> Array:
        return self.compute_estimate(x).class_index

    def compute_estimate(self, x: Array) -> CategoricalEstimate:
        """Return the estimate for `x` over all `class_count` classes."""
        class_index, is_crossed = np.empty(len(x), np.int32), np.empty(len(x), bool)
        probabilities = np.zeros((len(x), self.class_count)) if self.has_probabilities else None
        for rows in iter_chunks(
            len(x), 24 * (x.shape[1] + 2 * len(self.observed_classes) + self.get_scratch_size())
        ):
            estimate = self.estimate_chunk(x[rows])
            class_index[rows], is_crossed[rows] = (
                self.observed_classes[estimate.class_index],
                estimate.is_crossed,
            )
            if probabilities is not None:
                probabilities[rows, self.observed_classes] = estimate.probabilities
        return CategoricalEstimate(class_index, probabilities, is_crossed)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        """Return the estimate for one chunk, with classes indexed within `observed_classes`."""
        raise NotImplementedError

    def get_scratch_size(self) -> int:
        """Return the number of extra values that `estimate_chunk` allocates per row."""
        return 0
