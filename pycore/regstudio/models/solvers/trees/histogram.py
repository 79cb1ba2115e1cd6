"""Fast depth-wise growth of many shallow trees from histograms of binned rows.

The optimisations target NumPy in the browser, where gathering single values is slow:
- A row's count and target are packed into one integer, so sums are exact and one pass gives both.
- Columns with few joint bin combinations are bundled into one.
- Only the smaller child's histogram is computed; the larger child's is obtained by subtraction.
- Row sets are bitsets, so that one operation applies a split to 64 rows.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost
from regstudio.base.settings import require_between
from regstudio.models.family import Problem, ProblemShape
from regstudio.models.solvers.trees.cart import THRESHOLDS_DECLARATION, BinnedData
from regstudio.prediction.predictors.trees import TreeNodes


def bundle_features(bins: Array, split_counts: Array, max_cells: int) -> tuple[Array, Any]:
    """Bundle columns whose bins occur in few combinations (cells), such as one-hot columns.

    A bundle costs a histogram no more than one column. Return each row's cell in each bundle, and
    the sparse matrix that sums cells into bins.

    `split_counts` has each column's number of splits, which are numbered from 1 across all columns.
    Row s of the matrix gives the bin just above split s. Row 0 sums one whole bundle.
    """
    from scipy.sparse import csr_array

    bundle_codes, splits, cells, cell_count = [], [], [], 0
    split_offsets = split_counts.cumsum() - split_counts
    for columns, row_cells, example_rows in _iterate_bundles(bins, split_counts + 1, max_cells):
        cell_bins = bins[example_rows[:, None], columns]
        cell_indices, column_indices = np.nonzero(cell_bins)
        splits.append(
            split_offsets[columns][column_indices] + cell_bins[cell_indices, column_indices]
        )
        cells.append(cell_indices + cell_count)
        bundle_codes.append(row_cells + cell_count)
        cell_count += len(example_rows)
    cells.append(np.arange(bundle_codes[0].max() + 1))
    splits.append(np.zeros_like(cells[-1]))
    entries = np.concatenate(splits), np.concatenate(cells)
    matrix = csr_array(
        (np.ones(len(entries[0])), entries), shape=(1 + split_counts.sum(), cell_count)
    )
    return np.stack(bundle_codes, axis=1, dtype=np.int32), matrix


def _iterate_bundles(
    bins: Array, bin_counts: Array, max_cells: int
) -> Iterator[tuple[list[int], Array, Array]]:
    """Yield runs of columns with at most `max_cells` combinations of bins.

    Each item is (column indices, each row's cell, one example row per cell).
    """
    rows = np.arange(len(bins))
    columns: list[int] = []
    row_cells, cell_count = np.zeros_like(rows), 1

    def build_bundle() -> tuple[list[int], Array, Array]:
        example_rows = np.empty(cell_count, np.intp)
        example_rows[row_cells] = rows
        return columns, row_cells.astype(np.int32), example_rows

    for column, bin_count in enumerate(bin_counts.tolist()):
        joint_codes = row_cells * bin_count + bins[:, column]
        is_occupied = np.bincount(joint_codes) > 0
        if columns and is_occupied.sum() > max_cells:
            yield build_bundle()
            columns, joint_codes = [], bins[:, column].astype(np.intp)
            is_occupied = np.bincount(joint_codes) > 0
        columns.append(column)
        row_cells, cell_count = (is_occupied.cumsum() - 1)[joint_codes], int(is_occupied.sum())
    yield build_bundle()


MAX_HISTOGRAM_DEPTH = 10
# With more rows, the packed count leaves too few of a float64's 53 bits for the target sum.
MAX_HISTOGRAM_ROWS = 8_000_000
# Values per bincount call, unless the histogram itself is larger.
HISTOGRAM_CHUNK_SIZE = 65_536
HistogramThresholdCount = Annotated[int, require_between(1, 255), THRESHOLDS_DECLARATION]


class HistogramTree(NamedTuple):
    """A full tree. Node i has children 2i + 1, the one with fewer rows, and 2i + 2."""

    split_indices: Array  # for each inner node; 0 sends every row to the larger child
    is_smaller_child_above: Array  # for each inner node, relative to the threshold
    split_gains: Array  # for each inner node
    leaf_values: Array  # for each leaf


class HistogramTreeBuilder(BinnedData):
    """Grows HistogramTrees. Split 0 means no split; the rest are the thresholds in column order."""

    def __init__(self, problem: Problem, max_thresholds: int, depth: int) -> None:
        super().__init__(problem, max_thresholds, np.uint8)
        row_count, split_counts = (
            len(self.y),
            np.array([len(thresholds) for thresholds in self.bin_thresholds]),
        )
        self.count_bits = row_count.bit_length()
        self.split_features = np.append(0, np.repeat(np.arange(len(split_counts)), split_counts))
        self.split_thresholds = np.concatenate([[0.0], *self.bin_thresholds])
        self.last_split_indices = np.append(0, split_counts.cumsum()[self.split_features[1:]])
        self.split_bitsets = _build_split_bitsets(self.bin_indices, split_counts)
        self.all_rows_bitset = ~self.split_bitsets[:1]
        self.bundle_cells, self.cells_to_bins = bundle_features(
            self.bin_indices, split_counts, max_cells=row_count >> (depth + 1)
        )

    def grow_tree(
        self, target: Array, sample_counts: Array, min_leaf: int, depth: int
    ) -> tuple[HistogramTree, Array]:
        """Fit a least-squares tree to `target`, counting row i `sample_counts[i]` times.

        `sample_counts` must sum to at most the row count. Return the tree and its prediction for
        every row, sampled or not.
        """
        packed = target * sample_counts
        quantum = (abs(packed).sum() or 1.0) / 2.0 ** (51 - self.count_bits)
        packed /= quantum
        np.rint(packed, out=packed)
        packed *= 2.0**self.count_bits
        packed += sample_counts

        is_sampled, node_bitsets, splits_by_depth = (
            sample_counts.astype(bool),
            self.all_rows_bitset,
            [],
        )
        node_indices = np.zeros(len(target), np.intp)
        sums = self._compute_split_sums(is_sampled.nonzero()[0], node_indices, packed, 1)
        while True:
            split, is_smaller_above, gain = self._find_best_splits(sums, min_leaf)
            splits_by_depth.append((split, is_smaller_above, gain))
            larger = self.split_bitsets.take(split, axis=0)
            larger ^= -is_smaller_above.astype(np.int64)[:, None]
            larger &= node_bitsets
            is_larger = np.unpackbits(
                np.bitwise_or.reduce(larger).view(np.uint8), count=len(node_indices)
            )
            if len(splits_by_depth) == depth:
                break
            smaller = self._compute_split_sums(
                (is_sampled > is_larger.view(bool)).nonzero()[0], node_indices, packed, len(sums)
            )
            sums, node_bitsets = (
                _interleave_children(smaller, sums - smaller),
                _interleave_children(node_bitsets ^ larger, larger),
            )
            node_indices += node_indices + is_larger

        above_sums, node_sums = sums[np.arange(len(sums)), split], sums[:, 0]
        smaller = np.where(is_smaller_above, above_sums, node_sums - above_sums) * (split > 0)
        counts, totals = self._unpack_sums(
            _interleave_children(smaller[:, None], (node_sums - smaller)[:, None])[:, 0]
        )
        value = totals * quantum / np.maximum(counts, 1)
        split, is_smaller_above, gain = map(np.concatenate, zip(*splits_by_depth, strict=True))
        return HistogramTree(split, is_smaller_above, gain * quantum**2, value), value[
            node_indices + node_indices + is_larger
        ]

    def _compute_split_sums(
        self, rows: Array, node_indices: Array, packed: Array, node_count: int
    ) -> Array:
        """Return the (nodes, splits) packed sums of `rows` above each split; split 0 has all."""
        cell_count, bundle_count = self.cells_to_bins.shape[1], self.bundle_cells.shape[1]
        histogram = np.zeros(node_count * cell_count)
        chunk_size = 1 + max(HISTOGRAM_CHUNK_SIZE, len(histogram)) // bundle_count
        for start in range(0, len(rows), chunk_size):
            chunk_rows = rows[start : start + chunk_size]
            indices = self.bundle_cells.take(chunk_rows, axis=0).T
            indices = np.add(
                indices, node_indices[chunk_rows] * cell_count if node_count > 1 else 0, order="C"
            )
            values = packed[chunk_rows][None].repeat(bundle_count, axis=0)
            histogram += np.bincount(indices.ravel(), values.ravel(), len(histogram))
        bins = (self.cells_to_bins @ histogram.reshape(node_count, cell_count).T).T.astype(
            np.int64, order="C"
        )
        # The cumulative sum may overflow int64, but its differences are still exact.
        cumulative = bins.cumsum(axis=1)
        bins -= cumulative
        bins += cumulative.take(self.last_split_indices, axis=1, mode="clip")
        return bins

    def _unpack_sums(self, sums: Array) -> tuple[Array, Array]:
        counts = sums & ((1 << self.count_bits) - 1)
        return counts.astype(np.float64), (sums >> self.count_bits).astype(np.float64)

    def _find_best_splits(self, sums: Array, min_leaf: int) -> tuple[Array, Array, Array]:
        """Return each node's best split, whether its smaller child is above it, and its gain.

        With a of n rows above the split, and d their target sum minus a times the node's mean, gain
        = n d² / (a (n − a)).
        """
        above_counts, gain = self._unpack_sums(sums)
        row_counts = np.maximum(above_counts[:, :1], 1.0)
        gain -= above_counts * (gain[:, :1] / row_counts)
        gain *= gain
        below_counts = row_counts - above_counts
        gain /= np.where(
            np.minimum(above_counts, below_counts) < min_leaf, np.inf, above_counts * below_counts
        )
        split = gain.argmax(axis=1)
        best = np.arange(len(split)), split
        return (
            split,
            (above_counts <= below_counts)[best] | (split == 0),
            gain[best] * row_counts[:, 0],
        )

    def accumulate_importance(
        self, trees: Sequence[HistogramTree], estimator_weights: Array
    ) -> None:
        """Add the split gains of `trees`, weighted by `estimator_weights`, to `feature_gains`."""
        features = self.split_features[np.array([tree.split_indices for tree in trees])]
        gains = np.array([tree.split_gains for tree in trees]) * estimator_weights[:, None]
        self.feature_gains += np.bincount(features.ravel(), gains.ravel(), len(self.feature_gains))

    def flatten_trees(
        self, trees: Sequence[HistogramTree], factor: float, shift: float = 0.0
    ) -> TreeNodes:
        """Return the reachable nodes as TreeNodes, with factor · value + shift at the leaves."""
        split, is_smaller_above, _, leaf_values = map(np.array, zip(*trees, strict=True))
        inner_count = split.shape[1]
        split = np.pad(split, ((0, 0), (0, inner_count + 1)))
        value = np.pad(leaf_values * factor + shift, ((0, 0), (inner_count, 0)))
        # A node without a split sends all rows to its larger child, so it takes that value.
        for tree_depth in reversed(range(inner_count.bit_length())):
            parents = np.arange(2**tree_depth - 1, 2 ** (tree_depth + 1) - 1)
            value[:, parents] = value[:, 2 * parents + 2]
        is_split = split > 0
        is_reachable = np.column_stack(
            [np.ones(len(trees), bool), is_split[:, :inner_count].repeat(2, axis=1)]
        )
        index = (is_reachable.cumsum() - 1).reshape(is_reachable.shape).astype(np.int32)
        pairs = index[:, 1:].reshape(len(trees), inner_count, 2)
        pairs = np.where(is_smaller_above[:, :, None], pairs[:, :, ::-1], pairs)
        children = index[:, :, None].repeat(2, axis=2)
        children[is_split] = pairs[is_split[:, :inner_count]]
        return TreeNodes(
            roots=index[:, 0].copy(),
            feature=self.split_features[split[is_reachable]].astype(np.int32),
            threshold=self.split_thresholds[split[is_reachable]],
            children=children[is_reachable].ravel(),
            value=np.where(is_split, 0, value)[is_reachable],
            depth=int(np.flatnonzero(is_reachable.any(axis=0))[-1] + 1).bit_length() - 1,
        )


def _interleave_children(smaller: Array, larger: Array) -> Array:
    """Interleave the rows of `smaller` and `larger` (one per parent) into one row per child."""
    return np.concatenate([smaller, larger], axis=1).reshape(2 * len(smaller), -1)


def _build_split_bitsets(bins: Array, split_counts: Array) -> Array:
    """Return a (splits, 64-bit words) array in which each row above the split has its bit set."""
    bits, split = np.zeros((1 + split_counts.sum(), -(-len(bins) // 64) * 8), np.uint8), 1
    for column, split_count in zip(bins.T, split_counts.tolist(), strict=True):
        for last_bin in range(split_count):
            packed = np.packbits(column > last_bin)
            bits[split, : len(packed)] = packed
            split += 1
    return bits.view(np.int64)


def estimate_histogram_cost(
    shape: ProblemShape, tree_count: int, depth: int, max_thresholds: int
) -> Cost:
    """Estimate the cost for numeric columns; one-hot columns cost less.

    Raise StudioError above MAX_HISTOGRAM_ROWS rows.
    """
    row_count, column_count = shape
    if row_count > MAX_HISTOGRAM_ROWS:
        message = (
            f"Boosting takes at most {MAX_HISTOGRAM_ROWS:,} training rows, "
            f"and there are {row_count:,}."
        )
        raise StudioError(f"{message} Use a sample of them.", option="model")
    split_count, leaf_count = column_count * min(max_thresholds, row_count), 2**depth
    table_bytes = (
        row_count * (5 * column_count + 70 + split_count / 8 + leaf_count / 5)
        + 28 * split_count * leaf_count
    )
    tree_seconds = (
        depth * (1.5e-4 + row_count * (12 + column_count) / 1e9) + split_count * leaf_count / 5e7
    )
    return Cost(
        table_bytes
        + 20 * min(row_count * column_count, HISTOGRAM_CHUNK_SIZE)
        + tree_count * (130 * leaf_count + 16 * min(row_count, 2000)),
        tree_count * tree_seconds + row_count * column_count / 1e7,
        advice="Use fewer or shallower trees, fewer thresholds, or fewer rows.",
    )
