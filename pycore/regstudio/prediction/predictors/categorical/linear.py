"""Linear models for ordinal and nominal targets."""

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.base.linalg import multiply_matrices
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.heads import (
    HEADS_WITHOUT_PROBABILITIES,
    HeadName,
    OrdinalLink,
    decode_scores,
)


class CategoricalLinear(
    CategoricalPredictor,
    frozen=True,
    kw_only=True,
    tag="level_lines",
    rename={"shared_mask": "shared", "omitted_mask": "omitted"},
):
    """A linear model whose `head` decodes scores = intercepts + x · weights."""

    head: HeadName
    link: OrdinalLink = "logit"
    intercepts: Array  # (scores,); a cut point is its negated intercept
    weights: Array  # (columns, scores)
    shared_mask: Array  # (columns,), True where all scores share one weight
    omitted_mask: Array  # (columns, scores), True where constant or collinear; the weight is 0
    # Of each score's intercept and weights. Set only if standard errors are valid for inference.
    covariances: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        score_count = 1 if self.head == "rank" else len(self.observed_classes) - 1
        check_float_array(self.intercepts, score_count)
        check_float_array(self.weights, None, score_count)
        width = len(self.weights)
        for mask, shape in (
            (self.shared_mask, (width,)),
            (self.omitted_mask, (width, score_count)),
        ):
            check_invariant(
                mask.dtype == np.bool_ and mask.shape == shape, f"a boolean mask of shape {shape}"
            )
        check_invariant(
            (self.weights == self.weights[:, :1])[self.shared_mask].all(), "equal shared weights"
        )
        if self.covariances is not None:
            check_float_array(self.covariances, score_count, width + 1, width + 1)

    @property
    def has_probabilities(self) -> bool:
        return self.head not in HEADS_WITHOUT_PROBABILITIES

    def check_width(self, width: int) -> None:
        check_float_array(self.weights, width, None)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        # One product for all shared weights, so that rounding cannot reorder parallel scores.
        scores = (x @ (self.weights[:, 0] * self.shared_mask))[:, None] + self.intercepts
        if not self.shared_mask.all():
            scores += multiply_matrices(x, self.weights * ~self.shared_mask[:, None])
        return decode_scores(self.head, self.link, scores, self.observed_classes)
