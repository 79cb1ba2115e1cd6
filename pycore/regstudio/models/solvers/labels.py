"""The classes that have training rows. Families fit only these, renumbered from 0."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Note
from regstudio.models.family import Problem
from regstudio.prediction.predictors.categorical.base import MAX_PREDICTOR_CLASSES


class ObservedClasses(NamedTuple):
    """A categorical target, encoded over the classes that occur in the training rows."""

    declared_labels: Sequence[str]
    class_indices: Array  # ascending indices into `declared_labels` of the observed classes
    row_counts: Array  # one per observed class
    y: Array  # each row's index into `class_indices`

    @classmethod
    def from_problem(cls, problem: Problem) -> ObservedClasses:
        """Encode `problem.y`. Raise StudioError for too many classes, or fewer than two."""
        if len(problem.class_labels) > MAX_PREDICTOR_CLASSES:
            raise StudioError(
                f"The target has {len(problem.class_labels):,} different values, and the limit is "
                f"{MAX_PREDICTOR_CLASSES:,}. Merge some, or treat it as a number.",
                option="target",
            )
        indices, y, row_counts = np.unique(problem.y, return_inverse=True, return_counts=True)
        if len(indices) < 2:
            raise StudioError(
                f"Every training row has the target “{problem.class_labels[indices[0]]}”, so "
                "there is nothing to learn. Add rows with other values.",
                option="target",
            )
        return cls(problem.class_labels, indices.astype(np.int32), row_counts, y)

    @classmethod
    def from_binary_target(cls, is_positive: Array) -> ObservedClasses:
        """Encode a boolean target, in which both values occur, as the classes "no" and "yes"."""
        y = is_positive.astype(np.intp)
        return cls(("no", "yes"), np.arange(2, dtype=np.int32), np.bincount(y), y)

    @property
    def declared_count(self) -> int:
        return len(self.declared_labels)

    @property
    def observed_labels(self) -> list[str]:
        return [self.declared_labels[index] for index in self.class_indices]

    @property
    def unobserved_labels(self) -> list[str]:
        observed = set(self.class_indices.tolist())
        return [label for index, label in enumerate(self.declared_labels) if index not in observed]

    def build_notes(self, consequence: str = "never predicted") -> list[Note]:
        """Return a warning that lists the classes without training rows, if there are any."""
        if not self.unobserved_labels:
            return []
        subject = "it is" if len(self.unobserved_labels) == 1 else "they are"
        labels = format_quoted_list(self.unobserved_labels)
        text = f"No training row has the target {labels}, so {subject} {consequence}."
        return [Note(text, "warning", "Add such rows, or merge rare values with others.")]
