"""Decision trees as flat arrays, with traversal vectorized over trees and rows."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from regstudio.base.arrays import (
    Array,
    FittedStruct,
    check_float_array,
    check_index_array,
    check_invariant,
)
from regstudio.prediction.predictors.base import Estimate, Predictor

# Bitmask traversal processes the top levels of many trees 64 rows at a time.
#
# In the browser, gathering one value costs as much as ten comparisons, and plain traversal gathers
# four per tree, row and depth. Here each distinct split (feature, threshold) is evaluated once for
# all rows, and the rows in a node are a bitmask.

MAX_BITMASK_DEPTH = 8  # a row's path is one byte
# At a depth with more new splits per tree than this, plain traversal is faster.
MAX_NEW_SPLITS_PER_TREE = 20


class BitmaskTraversal:
    """The top levels of an ensemble, expanded to complete binary trees.

    Bit i of a row's path is 1 if its value exceeded the threshold at depth i.
    """

    def __init__(
        self, roots: Array, feature: Array, threshold: Array, children: Array, depth: int
    ) -> None:
        node, splits_by_depth = roots[None], list[Array]()
        unique_splits = np.empty(0, complex)
        while len(splits_by_depth) < min(depth, MAX_BITMASK_DEPTH):
            # As complex numbers, the pairs sort by feature and then by threshold.
            splits = feature[node].astype(complex)
            splits.imag = threshold[node]
            merged_splits = np.union1d(unique_splits, splits)
            if len(merged_splits) - len(unique_splits) > MAX_NEW_SPLITS_PER_TREE * len(roots):
                break
            unique_splits = merged_splits
            splits_by_depth.append(splits)
            node = np.vstack([children[2 * node], children[2 * node + 1]])
        self.end_nodes = node.T.ravel()  # tree by tree, the node that each path leads to
        # Each array has shape (paths, trees).
        self.splits_by_depth = [unique_splits.searchsorted(splits) for splits in splits_by_depth]
        self._thresholds = unique_splits.imag[:, None].copy()
        columns, starts = np.unique(unique_splits.real.astype(np.intp), return_index=True)
        spans = (slice(*span) for span in pairwise([*starts, len(unique_splits)]))
        self._column_spans = list(zip(columns.tolist(), spans, strict=True))
        self._tree_offsets = np.arange(len(roots))[:, None] << len(splits_by_depth)

    def find_end_indices(self, x: Array) -> Array:
        """Return indices into `end_nodes`, of shape (trees, rows)."""
        split_masks = self._evaluate_splits(x)
        node_masks = np.full((1, len(self._tree_offsets), split_masks.shape[1]), ~np.uint64(0))
        # Each uint64 holds the paths of 8 rows.
        paths = np.zeros((len(self._tree_offsets), 8 * split_masks.shape[1]), np.uint64)
        for tree_depth, split_indices in enumerate(self.splits_by_depth):
            right_masks = split_masks.take(split_indices, axis=0)
            right_masks &= node_masks
            bits = np.bitwise_or.reduce(right_masks).view(np.uint8)
            paths |= np.unpackbits(bits, axis=1, bitorder="little").view(np.uint64) << tree_depth
            if tree_depth + 1 < len(self.splits_by_depth):
                node_masks = np.vstack([node_masks ^ right_masks, right_masks])
        return paths.view(np.uint8)[:, : len(x)] + self._tree_offsets

    def _evaluate_splits(self, x: Array) -> Array:
        """Return x[feature] > threshold as one bit per row, of shape (splits, 64-bit words)."""
        values = np.zeros(-(-len(x) // 64) * 64)
        masks = np.empty((len(self._thresholds), len(values) // 8), np.uint8)
        for column, span in self._column_spans:
            values[: len(x)] = x[:, column]
            # Packs eight boolean bytes into the top byte: five times as fast as np.packbits.
            masks[span] = (values > self._thresholds[span]).view("<u8") * 0x0102040810204080 >> 56
        return masks.view(np.uint64)


MAX_DEPTH = 64
# Trees times rows per batch: small enough for a batch to fit in the CPU cache.
_BATCH_SIZE = 131_072
# A batch with fewer rows, or fewer trees times rows, is faster without bitmask traversal.
_MIN_BITMASK_ROWS, _MIN_BITMASK_SIZE = 24, 4_000


class TreeNodes(FittedStruct, frozen=True, dict=True):
    """The nodes of one or more trees.

    Node i sends a row to children[2i], or to children[2i + 1] if x[feature] > threshold.
    A leaf is its own child, so every row can take the same number of steps.
    """

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    value: Array
    depth: int

    def __post_init__(self) -> None:
        check_float_array(self.value, None)
        node_count = len(self.value)
        check_float_array(self.threshold, node_count)
        check_index_array(self.roots, None, node_count)
        check_index_array(self.feature, node_count, 2**31)
        check_index_array(self.children, 2 * node_count, node_count)
        check_invariant(
            0 < len(self.roots) <= node_count, "at least one tree, and no more trees than nodes"
        )
        check_invariant(0 <= self.depth <= MAX_DEPTH, f"a depth from 0 to {MAX_DEPTH}")
        child_offsets = self.children.reshape(-1, 2) - np.arange(node_count)[:, None]
        check_invariant(
            ((child_offsets > 0).all(axis=1) | (child_offsets == 0).all(axis=1)).all(),
            "trees without cycles",
        )

    @cached_property
    def bitmask_traversal(self) -> BitmaskTraversal:
        return BitmaskTraversal(self.roots, self.feature, self.threshold, self.children, self.depth)

    def _is_small_batch(self, x: Array) -> bool:
        return len(x) < _MIN_BITMASK_ROWS or len(x) * len(self.roots) < _MIN_BITMASK_SIZE

    def iter_batches(self, row_count: int) -> Iterator[slice]:
        step = max(1, _BATCH_SIZE // len(self.roots))
        return (slice(start, start + step) for start in range(0, max(row_count, 1), step))

    def traverse_trees(self, x: Array) -> Iterator[Array]:
        """Yield the node indices, of shape (trees, rows), at depth 0, 1, 2, …"""
        return self._traverse_from_depth(x, self.roots[:, None].repeat(len(x), axis=1), 0)

    def _traverse_from_depth(self, x: Array, node: Array, start_depth: int) -> Iterator[Array]:
        """Yield `node`, which is at `start_depth`, then the node indices at each greater depth."""
        flat_x, row_starts = x.ravel(), np.arange(len(x)) * x.shape[1]
        yield node
        for _ in range(start_depth, self.depth):
            # Indices were checked on construction; mode="clip" skips the bounds check.
            values = flat_x.take(self.feature.take(node, mode="clip") + row_starts, mode="clip")
            branch = node + node
            branch += values > self.threshold.take(node, mode="clip")
            node = self.children.take(branch, mode="clip")
            yield node

    def find_leaves(self, x: Array) -> Array:
        """Return the leaf indices, of shape (trees, rows)."""
        return np.hstack([self._find_batch_leaves(x[rows]) for rows in self.iter_batches(len(x))])

    def _find_batch_leaves(self, x: Array) -> Array:
        if self._is_small_batch(x):
            return deque(self.traverse_trees(x), maxlen=1)[0]
        node = self.bitmask_traversal.end_nodes.take(
            self.bitmask_traversal.find_end_indices(x), mode="clip"
        )
        return deque(
            self._traverse_from_depth(x, node, len(self.bitmask_traversal.splits_by_depth)),
            maxlen=1,
        )[0]

    def compute_outputs(self, x: Array) -> Array:
        """Return the leaf values, of shape (trees, rows)."""
        return np.hstack(
            [self._compute_batch_outputs(x[rows]) for rows in self.iter_batches(len(x))]
        )

    def _compute_batch_outputs(self, x: Array) -> Array:
        if self._is_small_batch(x) or len(self.bitmask_traversal.splits_by_depth) < self.depth:
            return self.value.take(self._find_batch_leaves(x), mode="clip")
        return self.value[self.bitmask_traversal.end_nodes].take(
            self.bitmask_traversal.find_end_indices(x), mode="clip"
        )

    def sum_outputs(self, x: Array) -> Array:
        """Return each row's sum of leaf values over all trees."""
        return np.concatenate(
            [self._compute_batch_outputs(x[rows]).sum(axis=0) for rows in self.iter_batches(len(x))]
        )


class BaseTreePredictor(Predictor, frozen=True):
    """Base class of tree-based regressors."""

    nodes: TreeNodes

    def check_width(self, width: int) -> None:
        check_index_array(self.nodes.feature, None, width)

    def iter_batch_outputs(self, x: Array) -> Iterator[Array]:
        return (self.nodes.compute_outputs(x[rows]) for rows in self.nodes.iter_batches(len(x)))


class DecisionTree(BaseTreePredictor, frozen=True, tag="tree", rename={"row_counts": "rows"}):
    """A regression tree. The spread is that of the training targets in the leaf."""

    spread: Array  # of the training targets in each node
    row_counts: Array  # training rows in each node

    def __post_init__(self) -> None:
        check_float_array(self.spread, len(self.nodes.value))
        check_index_array(self.row_counts, len(self.nodes.value), 2**31)

    def predict(self, x: Array) -> Array:
        return self.nodes.compute_outputs(x)[0]

    def compute_estimate(self, x: Array) -> Estimate:
        leaves = self.nodes.find_leaves(x)[0]
        return Estimate.from_symmetric_spread(self.nodes.value[leaves], self.spread[leaves])


class ForestPredictor(BaseTreePredictor, frozen=True, tag="forest"):
    """The mean of the trees' outputs. The spread is their standard deviation."""

    def predict(self, x: Array) -> Array:
        return self.nodes.sum_outputs(x) / len(self.nodes.roots)

    def compute_estimate(self, x: Array) -> Estimate:
        batches = self.iter_batch_outputs(x)
        return Estimate.from_chunks(
            [
                Estimate.from_symmetric_spread(outputs.mean(axis=0), outputs.std(axis=0))
                for outputs in batches
            ]
        )


class BoostedTrees(
    BaseTreePredictor,
    frozen=True,
    tag="boosted",
    rename={"base_score": "start", "noise_std": "noise"},
):
    """Gradient-boosted trees: prediction = base_score + the sum of the trees' outputs."""

    base_score: float
    noise_std: float
    # The sum of these trees is log(spread / noise_std).
    spread_nodes: TreeNodes | None = None

    def __post_init__(self) -> None:
        check_invariant(self.noise_std >= 0, "noise_std >= 0")

    def check_width(self, width: int) -> None:
        super().check_width(width)
        if self.spread_nodes:
            check_index_array(self.spread_nodes.feature, None, width)

    def predict(self, x: Array) -> Array:
        return self.base_score + self.nodes.sum_outputs(x)

    def compute_estimate(self, x: Array) -> Estimate:
        factor = np.exp(self.spread_nodes.sum_outputs(x)) if self.spread_nodes else 1.0
        return Estimate.from_symmetric_spread(self.predict(x), self.noise_std * factor)


class WeightedMedian(
    BaseTreePredictor,
    frozen=True,
    tag="weighted_median",
    rename={"estimator_weights": "votes", "noise_std": "noise", "variance_factor": "share"},
):
    """The weighted median of the trees' outputs.

    spread² = noise_std² + variance_factor · the outputs' weighted variance about the median
    """

    estimator_weights: Array  # the weight of each tree
    noise_std: float
    variance_factor: float

    def __post_init__(self) -> None:
        check_float_array(self.estimator_weights, len(self.nodes.roots))
        check_invariant((self.estimator_weights > 0).all(), "estimator_weights > 0")
        check_invariant(
            self.noise_std >= 0 and self.variance_factor >= 0, "noise_std, variance_factor >= 0"
        )

    def compute_estimate(self, x: Array) -> Estimate:
        return Estimate.from_chunks(
            [self._combine_outputs(outputs.T) for outputs in self.iter_batch_outputs(x)]
        )

    def _combine_outputs(self, outputs: Array) -> Estimate:
        point = compute_weighted_medians(outputs, self.estimator_weights[None])[0]
        variance = (
            (outputs - point[:, None]) ** 2 @ self.estimator_weights / self.estimator_weights.sum()
        )
        return Estimate.from_symmetric_spread(
            point, np.sqrt(self.noise_std**2 + self.variance_factor * variance)
        )


def compute_weighted_medians(outputs: Array, weight_sets: Array) -> Array:
    """Return the weighted medians of `outputs`, of shape (weight sets, rows).

    `outputs` has shape (rows, trees), and `weight_sets` has shape (weight sets, trees).
    """
    order, rows = outputs.argsort(axis=1, kind="stable"), np.arange(len(outputs))
    medians = np.empty((len(weight_sets), len(outputs)))
    for median, weights in zip(medians, weight_sets, strict=True):
        median_rank = (weights.take(order).cumsum(axis=1) >= weights.sum() / 2).argmax(axis=1)
        median[:] = outputs[rows, order[rows, median_rank]]
    return medians
