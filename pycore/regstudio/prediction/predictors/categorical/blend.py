"""A weighted mean of several models' probabilities."""

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.prediction.predictors.blend import MAX_BLEND_MEMBERS
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


class CategoricalBlend(
    CategoricalPredictor,
    frozen=True,
    kw_only=True,
    tag="level_blend",
    rename={"components": "parts", "uses_median": "median"},
):
    """A soft-voting ensemble of `components`, whose `weights` sum to 1."""

    components: tuple[SingleCategoricalPredictor, ...]
    weights: Array
    uses_median: bool  # predict the median class, which minimizes rank error, instead of the mode

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.weights, len(self.components))
        check_invariant(
            0 < len(self.components) <= MAX_BLEND_MEMBERS, f"1 to {MAX_BLEND_MEMBERS} components"
        )
        check_invariant(
            self.weights.min() > 0 and abs(self.weights.sum() - 1) < 1e-9,
            "positive weights that sum to 1",
        )
        for component in self.components:
            has_same_count = len(component.observed_classes) == len(self.observed_classes)
            check_invariant(
                has_same_count and component.has_probabilities,
                "components with probabilities for the same number of classes",
            )

    @property
    def has_training_rows(self) -> bool:  # type: ignore[override]
        return any(component.has_training_rows for component in self.components)

    def check_width(self, width: int) -> None:
        for component in self.components:
            component.check_width(width)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        mean, is_crossed = np.zeros((len(x), len(self.observed_classes))), np.zeros(len(x), bool)
        for component, weight in zip(self.components, self.weights, strict=True):
            estimate = component.estimate_chunk(x)
            mean += weight * estimate.probabilities
            is_crossed |= estimate.is_crossed
        return CategoricalEstimate(select_class_index(mean, self.uses_median), mean, is_crossed)

    def get_scratch_size(self) -> int:
        return len(self.observed_classes) + max(
            component.get_scratch_size() for component in self.components
        )


def select_class_index(probabilities: Array, uses_median: bool) -> Array:
    """Return each row's median class if `uses_median`, otherwise its most probable class."""
    if uses_median:
        return (np.cumsum(probabilities, axis=1) < 0.5).sum(axis=1)
    return probabilities.argmax(axis=1)


AnyCategoricalPredictor = SingleCategoricalPredictor | CategoricalBlend
