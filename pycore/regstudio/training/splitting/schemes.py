"""Random, stratified, group and time series splitters.

A unit is a set of rows that must stay together. `assign_parts` returns each row's part index and
leaves no part empty, so it needs at least as many units as parts. `make_folds` needs at least `k`.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.splitmix import draw_permutation

FoldIndices = tuple[Array, Array]
_MAX_ATTEMPTS = 50
_PART_SIZE_TOLERANCE = 0.25  # relative to a part's target size


def _partition_units(sizes: Array, shares: Sequence[float]) -> Array:
    """Return each unit's part index, cutting the ordered units in proportion to `shares`."""
    cumulative_sizes = np.cumsum(sizes, dtype=np.int64)
    target_sizes = np.cumsum(shares)[:-1] / sum(shares) * cumulative_sizes[-1]
    # A unit joins the part that contains its midpoint. 1e-6 breaks ties equally on all platforms.
    cuts = np.searchsorted(cumulative_sizes - sizes / 2, target_sizes + 1e-6)
    # Making `cuts - cut_indices` non-decreasing makes `cuts` strictly increasing: no part is empty.
    cut_indices = np.arange(len(cuts))
    cuts = (
        np.maximum.accumulate(np.clip(cuts - cut_indices, 1, len(sizes) - len(cuts))) + cut_indices
    )
    return np.repeat(np.arange(len(shares)), np.diff([0, *cuts, len(sizes)]))


def _undo_permutation(order: Array, values: Array) -> Array:
    result = np.empty_like(values)
    result[order] = values
    return result


def _build_fold_indices(rows: Array, row_folds: Array, k: int) -> list[FoldIndices]:
    return [
        (rows[row_folds != holdout_index], rows[row_folds == holdout_index])
        for holdout_index in range(k)
    ]


@dataclass(frozen=True, eq=False)
class RandomSplitter:
    """A splitter that assigns individual rows at random."""

    unit_name: ClassVar[str] = "row"

    def count_units(self, rows: Array) -> int:
        return len(rows)

    def assign_parts(self, rows: Array, shares: Sequence[float], seed: int) -> Array:
        return _undo_permutation(
            self._order_for_parts(rows, seed),
            _partition_units(np.ones(len(rows), dtype=np.int64), shares),
        )

    def make_folds(self, rows: Array, k: int, seed: int) -> list[FoldIndices]:
        return _build_fold_indices(
            rows, _undo_permutation(self._order_for_folds(rows, seed), np.arange(len(rows)) % k), k
        )

    def _order_for_parts(self, rows: Array, seed: int) -> Array:
        return draw_permutation(len(rows), seed)

    def _order_for_folds(self, rows: Array, seed: int) -> Array:
        return draw_permutation(len(rows), seed, stream=1)


@dataclass(frozen=True, eq=False)
class StratifiedSplitter(RandomSplitter):
    """A random splitter that preserves the proportion of each stratum in every part."""

    strata: Array

    def _order_for_parts(self, rows: Array, seed: int) -> Array:
        """Return an order that spaces each stratum evenly, so that every slice is proportional."""
        order = self._order_for_folds(rows, seed)
        row_strata = self.strata[rows[order]]
        sizes = np.bincount(row_strata)
        ranks = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[row_strata]
        tie_breakers = draw_permutation(len(rows), seed, stream=2)
        return order[np.lexsort((tie_breakers, (ranks + 0.5) / sizes[row_strata]))]

    def _order_for_folds(self, rows: Array, seed: int) -> Array:
        order = super()._order_for_folds(rows, seed)
        ordered_rows: Array = rows[order]
        row_strata: Array = self.strata[ordered_rows]
        return order[np.argsort(row_strata, kind="stable")]


@dataclass(frozen=True, eq=False)
class _KeyedSplitter:
    """The base class of splitters that keep rows with equal keys together."""

    keys: Array

    def count_units(self, rows: Array) -> int:
        return len(np.unique(self.keys[rows]))

    def _encode_units(self, rows: Array) -> tuple[Array, Array]:
        """Return each row's unit index, in sorted key order, and the size of each unit."""
        return np.unique(self.keys[rows], return_inverse=True, return_counts=True)[1:]


class GroupSplitter(_KeyedSplitter):
    """A splitter that assigns whole groups at random."""

    unit_name: ClassVar[str] = "group"

    def assign_parts(self, rows: Array, shares: Sequence[float], seed: int) -> Array:
        """Return the first random assignment with sizes within tolerance, or else the closest."""
        groups, sizes = self._encode_units(rows)
        target_sizes = np.array(shares) / sum(shares) * len(rows)
        draws = []
        for attempt in range(_MAX_ATTEMPTS):
            order = draw_permutation(len(sizes), seed, attempt)
            parts = _undo_permutation(order, _partition_units(sizes[order], shares))
            errors = np.abs(np.bincount(parts, sizes) - target_sizes)
            if (errors <= _PART_SIZE_TOLERANCE * target_sizes).all():
                return parts[groups]
            draws.append((round(errors.sum(), 6), parts.astype(np.int8)))
        return min(draws, key=lambda draw: draw[0])[1][groups]

    def make_folds(self, rows: Array, k: int, seed: int) -> list[FoldIndices]:
        """Assign each group to the smallest fold: large groups first, otherwise in random order."""
        groups, sizes = self._encode_units(rows)
        order = draw_permutation(len(sizes), seed, stream=_MAX_ATTEMPTS)
        order = order[np.argsort(-(sizes[order] * 4 * k // len(rows)), kind="stable")]
        fold_heap, group_folds = [(0, fold) for fold in range(k)], []
        for size in sizes[order].tolist():
            fold_size, fold = fold_heap[0]
            heapq.heapreplace(fold_heap, (fold_size + size, fold))
            group_folds.append(fold)
        return _build_fold_indices(rows, _undo_permutation(order, np.array(group_folds))[groups], k)


class TimeSeriesSplitter(_KeyedSplitter):
    """A splitter that assigns rows in chronological order."""

    unit_name: ClassVar[str] = "distinct time"

    def assign_parts(self, rows: Array, shares: Sequence[float], seed: int) -> Array:
        times, sizes = self._encode_units(rows)
        return _partition_units(sizes, shares)[times]

    def make_folds(self, rows: Array, k: int, seed: int) -> list[FoldIndices]:
        return self.chain_forward(rows[~np.isnan(self.keys[rows])], [1] * (k + 1))

    def chain_forward(self, rows: Array, shares: Sequence[float]) -> list[FoldIndices]:
        """Cut `rows` into blocks by `shares`. Each later block is predicted from all before it."""
        shares = shares[: self.count_units(rows)]
        row_blocks = self.assign_parts(rows, shares, 0)
        return [
            (rows[row_blocks < holdout_index], rows[row_blocks == holdout_index])
            for holdout_index in range(1, len(shares))
        ]


AnySplitter = RandomSplitter | GroupSplitter | TimeSeriesSplitter
