"""The effect of each group that training had, such as a lot or an individual."""

import hashlib
from contextlib import suppress

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant
from regstudio.data.columns import format_label, normalize_label, to_codes
from regstudio.prediction.predictors.base import Estimate


class GroupEffects(FittedStruct, frozen=True):
    """The shrunken offset and slope of each known group of `column`.

    A group is stored as a hash of its label. A row of any other group, or without the column, gets
    the population's prediction and spread.
    """

    column: str
    keys: Array  # ascending
    coefficients: Array  # (groups, 2), of the columns of `build_design`
    covariances: Array  # (groups, 2, 2), in units of the variance within a group
    prediction_center: float
    prediction_scale: float
    spread_ratio: float  # the spread within a group over that of a new group

    def __post_init__(self) -> None:
        check_invariant(
            self.keys.dtype == np.int64 and self.keys.ndim == 1 and len(self.keys),
            "a list of int64 keys",
        )
        check_invariant((self.keys[1:] > self.keys[:-1]).all(), "ascending keys")
        check_float_array(self.coefficients, len(self.keys), 2)
        check_float_array(self.covariances, len(self.keys), 2, 2)
        check_invariant(
            self.prediction_scale > 0 and self.spread_ratio >= 0,
            "prediction_scale > 0 and spread_ratio >= 0",
        )

    def find_groups(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Return each row's index into `keys`, and a mask of the rows for which it is valid."""
        if self.column not in frame:
            return np.zeros(len(frame), np.intp), np.zeros(len(frame), bool)
        keys = hash_labels(frame[self.column])
        indices = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return indices, self.keys[indices] == keys

    def adjust_estimate(self, estimate: Estimate, frame: pd.DataFrame) -> Estimate:
        """Return `estimate` with the offset and scale of each row of a known group."""
        indices, is_known = self.find_groups(frame)
        design = build_design(estimate.point, self.prediction_center, self.prediction_scale)
        offsets, scales = evaluate_effects(
            self.coefficients[indices], self.covariances[indices], design
        )
        scales = np.where(is_known, np.minimum(self.spread_ratio * scales, 1), 1)
        return estimate._replace(
            point=estimate.point + np.where(is_known, offsets, 0),
            scale=scales if estimate.scale is None else scales * estimate.scale,
        )


def build_design(point: Array, center: float, scale: float) -> Array:
    """Return the columns on which a group's residuals are regressed: 1 and the prediction."""
    return np.column_stack([np.ones(len(point)), ((point - center) / scale).clip(-1e6, 1e6)])


def evaluate_effects(coefficients: Array, covariances: Array, design: Array) -> tuple[Array, Array]:
    """Return each row's offset, and its spread relative to that of a perfectly known group."""
    leverage = np.einsum("ni,nij,nj->n", design, covariances, design)
    return np.einsum("ni,ni->n", design, coefficients), np.sqrt(1 + leverage.clip(0))


MISSING_KEY = 0


def hash_labels(column: pd.Series) -> Array:
    """Return an int64 key for each row. Case, spacing and the spelling of a number are ignored."""
    codes, labels = to_codes(column)
    return np.array([*map(_hash_label, labels), MISSING_KEY], dtype=np.int64)[codes]


def to_hashed_label(label: str) -> str:
    """Return the text that stands for the group `label` in a recipe. It is its own hashed label."""
    return label if label.startswith("sha256:") else f"sha256:{_hash_label(label) % 2**64:016x}"


def _hash_label(label: str) -> int:
    # A long serial number would lose digits as a float, and "12E3" is a code.
    if len(label) <= 15 and not any(character.isalpha() for character in label):
        with suppress(ValueError):
            label = format_label(float(label))
    digest = hashlib.sha256(normalize_label(label).encode()).digest()
    return int.from_bytes(digest[:8], "little", signed=True)
