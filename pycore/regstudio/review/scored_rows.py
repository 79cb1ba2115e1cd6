"""The rows of one split part with their predictions: the input of every diagnostic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.splitmix import sample_indices
from regstudio.prediction.conformal import select_estimate_rows
from regstudio.prediction.metrics import Scores
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import Record
from regstudio.prediction.targets.base import TargetKind
from regstudio.training.outcomes import SplitPredictions

PART_NAMES = {"train": "training", "validation": "validation", "test": "test"}


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Actual values, predictions and interval bounds for rows of one part.

    Values are in the target's units, or class codes. Bounds are NaN if the model has no interval.
    """

    record: Record
    outcomes: SplitPredictions
    part: str
    row_indices: Array  # indices into `outcomes.dataset`
    estimate: Any  # the return type of `pipeline.compute_estimate`
    actual: Array
    prediction: Array
    lower: Array
    upper: Array
    hides_names: bool = False  # whether groups of individuals get pseudonyms

    @classmethod
    def from_outcomes(
        cls,
        record: Record,
        outcomes: SplitPredictions,
        part: str | None = None,
        hides_names: bool = False,
    ) -> ScoredRows:
        """Return the rows of `part`. The default is "validation", else "train"; never "test"."""
        parts = outcomes.parts
        part = part or ("validation" if "validation" in parts else "train")
        if part not in parts:
            message = f"This split has no part “{part}”. It has {format_quoted_list(parts)}."
            raise StudioError(message, option="part")
        row_indices = outcomes.get_rows(part)
        columns = dict.fromkeys(("lower", "upper"), np.full(len(row_indices), np.nan))
        columns |= outcomes.get_numeric_columns(part)
        return cls(
            record,
            outcomes,
            part,
            row_indices,
            outcomes.get_estimate(part),
            hides_names=hides_names,
            **columns,
        )

    def __len__(self) -> int:
        return len(self.row_indices)

    def select_rows(self, selection: Array) -> ScoredRows:
        """Return the subset given by `selection`, a boolean mask or an array of indices."""
        return replace(
            self,
            row_indices=self.row_indices[selection],
            estimate=select_estimate_rows(self.estimate, selection),
            actual=self.actual[selection],
            prediction=self.prediction[selection],
            lower=self.lower[selection],
            upper=self.upper[selection],
        )

    def compute_scores(self) -> Scores:
        intervals = {"prediction": self.prediction, "lower": self.lower, "upper": self.upper}
        return self.outcomes.score_rows(self.row_indices, self.estimate, intervals)

    @property
    def target_kind(self) -> TargetKind:
        return self.outcomes.dataset.target_kind

    @property
    def confidence_level(self) -> float:
        return self.record.recipe["level"]

    @property
    def transform(self) -> TargetTransform:
        """The pipeline's target transform, or the identity for a categorical target."""
        pipeline = self.outcomes.pipeline
        return (
            pipeline.target_transform
            if isinstance(pipeline, RegressionPipeline)
            else TargetTransform()
        )

    def sample_rows(self, max_rows: int) -> ScoredRows:
        return self.select_rows(sample_indices(len(self), max_rows))

    @cached_property
    def residuals(self) -> Array:
        return self.actual - self.prediction

    @cached_property
    def line_numbers(self) -> Array:
        return self.outcomes.dataset.frame.index.to_numpy()[self.row_indices]

    @cached_property
    def has_bounds(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower).all())

    @cached_property
    def is_outside_interval(self) -> Array:
        return (self.actual < self.lower) | (self.actual > self.upper)

    @property
    def row_count_text(self) -> str:
        return format_count(len(self), f"{PART_NAMES[self.part]} row")

    @property
    def file_name(self) -> str:
        return self.record.sources.get(self.part, self.record.sources["data"]).name

    def get_column(self, name: str) -> pd.Series:
        return self.outcomes.dataset.frame[name].take(self.row_indices)


def list_visible_parts(record: Record, part: str) -> list[str]:
    """Return the parts whose scores may be displayed: "test" only if `part` is "test"."""
    return [name for name in record.metrics if name != "test" or part == "test"]
