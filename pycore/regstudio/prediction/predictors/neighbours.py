"""k-nearest neighbors regression: the mean target of the nearest training rows."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.base.linalg import compute_manhattan_distances, multiply_matrices
from regstudio.base.memory import iter_chunks
from regstudio.prediction.predictors.base import Estimate, Predictor
from regstudio.prediction.predictors.kernels import compute_squared_norms

DistanceMetric = Literal["euclidean", "manhattan"]
Weighting = Literal["distance", "uniform"]
_MATCH_TOLERANCE = 1e-12
_MAX_COORDINATE = 1e100  # effectively infinite, but its square does not overflow


class KnnPredictor(
    Predictor,
    frozen=True,
    tag="neighbours",
    rename={
        "training_rows": "rows",
        "neighbor_count": "neighbours",
        "noise_std": "noise",
        "prefers_exact_matches": "matches_first",
    },
):
    """A k-nearest neighbors regressor. Distance ties go to the lower training row index."""

    has_training_rows = True

    training_rows: Array
    targets: Array
    neighbor_count: int
    weighting: Weighting
    metric: DistanceMetric
    noise_std: float  # added as one more neighbor's deviation, so that the spread is never 0
    # If True, exact matches share all the weight, regardless of `weighting`.
    prefers_exact_matches: bool = False

    def __post_init__(self) -> None:
        check_float_array(self.targets, None)
        check_float_array(self.training_rows, len(self.targets), None)
        check_invariant(
            1 <= self.neighbor_count <= len(self.targets), "1 <= neighbor_count <= len(targets)"
        )
        check_invariant(self.noise_std >= 0, "noise_std >= 0")

    def check_width(self, width: int) -> None:
        check_float_array(self.training_rows, None, width)

    def compute_estimate(self, x: Array) -> Estimate:
        return Estimate.from_chunks(
            [
                self.average_neighbors(*neighbors)
                for neighbors in self.find_neighbors(x, self.neighbor_count)
            ]
        )

    def average_neighbors(self, indices: Array, distances: Array) -> Estimate:
        """Return the weighted mean and the spread of the neighbors' targets."""
        targets, weights = self.targets[indices], np.ones(indices.shape)
        if self.weighting == "distance":
            # Relative to the smallest distance, so that exact matches share all the weight.
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        elif self.prefers_exact_matches:
            weights[(distances[:, :1] < _MATCH_TOLERANCE) & (distances >= _MATCH_TOLERANCE)] = 0
        point = (weights * targets).sum(axis=1) / weights.sum(axis=1)
        sum_of_squares = compute_squared_norms(targets - point[:, None]) + self.noise_std**2
        return Estimate.from_symmetric_spread(point, np.sqrt(sum_of_squares / indices.shape[1]))

    def find_neighbors(self, x: Array, neighbor_count: int) -> Iterator[tuple[Array, Array]]:
        """Yield neighbor indices and distances for each chunk of `x`, nearest first.

        Both have shape (rows, neighbor_count). Approximate scores, whose rounding depends on the
        batch, only select candidates. Pairwise distances rank those, so a row's neighbors are
        independent of the batch.
        """
        for chunk, scores, tolerance in self._iter_distance_scores(x):
            limit = _bound_kth_smallest(scores, neighbor_count) + tolerance
            query_indices, row_indices = np.divmod(
                np.flatnonzero(scores <= limit[:, None]), len(self.training_rows)
            )
            distances = np.concatenate(
                [
                    self._compute_distances(
                        chunk[query_indices[pairs]] - self.training_rows[row_indices[pairs]]
                    )
                    for pairs in iter_chunks(len(query_indices), 64 * x.shape[1])
                ]
            )
            starts = np.searchsorted(query_indices, np.arange(len(chunk)))
            nearest = np.lexsort((distances, query_indices))[
                starts[:, None] + np.arange(neighbor_count)
            ]
            yield row_indices[nearest], distances[nearest]

    def _compute_distances(self, differences: Array) -> Array:
        if self.metric == "manhattan":
            return abs(differences).sum(axis=1)
        return np.sqrt((differences * differences).sum(axis=1))

    def _iter_distance_scores(self, x: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each chunk of `x`, its scores (monotonic in distance) and their error bound."""
        chunks = (
            x[rows].clip(-_MAX_COORDINATE, _MAX_COORDINATE)
            for rows in iter_chunks(len(x), 16 * sum(self.training_rows.shape))
        )
        if self.metric == "manhattan":
            for chunk in chunks:
                scores = compute_manhattan_distances(chunk, self.training_rows)
                yield chunk, scores, 1e-12 * scores.max(axis=1)
            return
        # ‖b‖² − 2a·b as one product, with the training side computed once for all chunks.
        center = self.training_rows.mean(axis=0)
        references = np.empty((len(self.training_rows), len(center) + 1))
        references[:, -1] = compute_squared_norms(
            np.subtract(self.training_rows, center, out=references[:, :-1])
        )
        max_squared_norm = references[:, -1].max()
        for chunk in chunks:
            queries = np.column_stack([2 * (center - chunk), np.ones(len(chunk))])
            yield (
                chunk,
                multiply_matrices(queries, references.T),
                1e-12 * (max_squared_norm + compute_squared_norms(queries)),
            )


def _bound_kth_smallest(scores: Array, k: int) -> Array:
    """Return, for each row of `scores`, a close upper bound on its `k`-th smallest value.

    Partitioning the minima of disjoint groups is much cheaper than partitioning the whole row.
    """
    row_count, width = scores.shape
    group_count = min(width, max(8 * k, round(2 * width**0.5)))
    minima = (
        scores[:, : width - width % group_count]
        .reshape(row_count, width // group_count, group_count)
        .min(axis=1)
    )
    return np.partition(minima, k - 1, axis=1)[:, k - 1]
