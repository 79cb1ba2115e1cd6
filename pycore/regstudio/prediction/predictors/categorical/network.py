"""A network whose outputs are the scores of an ordinal head."""

from typing import Literal

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.heads import decode_scores
from regstudio.prediction.predictors.network import DenseLayers


class OrdinalNetwork(
    CategoricalPredictor,
    frozen=True,
    kw_only=True,
    tag="level_network",
    rename={"center": "centre", "scale": "unit"},
):
    """An ordinal neural network.

    CORAL has one output for all cut points. CORN has one per continuation-ratio step.
    """

    head: Literal["coral", "continuation"]
    layers: DenseLayers
    center: Array
    scale: Array
    intercepts: Array  # added to the outputs

    def __post_init__(self) -> None:
        super().__post_init__()
        widths, score_count = self.layers.widths, len(self.observed_classes) - 1
        check_float_array(self.center, widths[0])
        check_float_array(self.scale, widths[0])
        check_float_array(self.intercepts, score_count)
        check_invariant((self.scale > 0).all(), "scale > 0")
        check_invariant(
            widths[-1] == (1 if self.head == "coral" else score_count),
            "an output width that matches head",
        )

    def check_width(self, width: int) -> None:
        check_float_array(self.center, width)

    def get_scratch_size(self) -> int:
        return max(self.layers.widths)

    def estimate_chunk(self, x: Array) -> CategoricalEstimate:
        scores = self.layers.compute_outputs((x - self.center) / self.scale) + self.intercepts
        return decode_scores(self.head, "logit", scores, self.observed_classes)
