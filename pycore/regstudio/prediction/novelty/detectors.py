"""Fitted novelty detectors. A row is an outlier if its score exceeds the threshold."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from regstudio.base.arrays import (
    Array,
    FittedStruct,
    check_float_array,
    check_index_array,
    check_invariant,
)
from regstudio.base.linalg import multiply_matrices
from regstudio.prediction.predictors.kernels import KernelExpansion, compute_squared_norms
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.text import TextEncoder

MAX_CLUSTERS = 12
_BISECTION_STEPS = 16


class NoveltyDetector(FittedStruct, frozen=True, tag_field="method"):
    """Base class of detectors, which score standardized rows `z`."""

    has_training_rows: ClassVar[bool] = False

    threshold: float

    def check_width(self, width: int) -> None:
        raise NotImplementedError

    def score_samples(self, z: Array) -> Array:
        raise NotImplementedError

    def detect_outliers(self, z: Array) -> Array:
        return self.score_samples(z) > self.threshold

    def compute_outlier_distance(self, z: Array) -> Array:
        """Return a distance of the outliers `z` that is 1 at the threshold and grows linearly."""
        raise NotImplementedError

    def compute_contributions(self, z: Array) -> Array | None:
        """Return each term's deviation given the other terms, as (rows, terms), if supported."""
        return None


class ClusterDetector(NoveltyDetector, frozen=True, tag="clusters", rename={"centers": "centres"}):
    """A detector with score = min over k of ‖(z − centers[k]) whiteners[k]‖² + offsets[k].

    Up to a constant, that is −2 log density under the most likely of several Gaussians.
    """

    centers: Array
    whiteners: Array
    offsets: Array

    def __post_init__(self) -> None:
        check_float_array(self.centers, None, None)
        cluster_count, width = self.centers.shape
        check_float_array(self.whiteners, cluster_count, width, width)
        check_float_array(self.offsets, cluster_count)
        check_invariant(0 < cluster_count <= MAX_CLUSTERS, f"1 to {MAX_CLUSTERS} clusters")

    def check_width(self, width: int) -> None:
        check_float_array(self.centers, None, width)

    def score_samples(self, z: Array) -> Array:
        return self.compute_cluster_scores(z).min(axis=0)

    def compute_cluster_scores(self, z: Array) -> Array:
        """Return the scores, of shape (clusters, rows)."""
        return np.array([self._score_cluster(z, cluster) for cluster in range(len(self.centers))])

    def detect_outliers(self, z: Array) -> Array:
        """Return the outlier mask. A row within one cluster's threshold skips the others."""
        rows, is_outlier = np.arange(len(z)), np.zeros(len(z), dtype=bool)
        for cluster in range(len(self.centers)):
            remaining = np.flatnonzero(self._score_cluster(z, cluster) > self.threshold)
            rows, z = rows[remaining], z.take(remaining, axis=0)
            if not len(rows):
                break
        is_outlier[rows] = True
        return is_outlier

    def compute_outlier_distance(self, z: Array) -> Array:
        """Return the least Mahalanobis distance to a cluster, relative to that cluster's radius."""
        offsets = self.offsets[:, None]
        squared_radii = np.maximum(self.threshold - offsets, 1e-12)
        return np.sqrt(((self.compute_cluster_scores(z) - offsets) / squared_radii).min(axis=0))

    def compute_contributions(self, z: Array) -> Array:
        nearest, contributions = self.compute_cluster_scores(z).argmin(axis=0), np.zeros(z.shape)
        for cluster, whitener in enumerate(self.whiteners):
            rows, precision = nearest == cluster, whitener @ whitener.T
            gradient = multiply_matrices(z[rows] - self.centers[cluster], precision)
            contributions[rows] = abs(gradient) / np.sqrt(precision.diagonal())
        return contributions

    def _score_cluster(self, z: Array, cluster: int) -> Array:
        whitened = multiply_matrices(z - self.centers[cluster], self.whiteners[cluster])
        return compute_squared_norms(whitened) + self.offsets[cluster]


class OneClassSvmDetector(
    NoveltyDetector, frozen=True, tag="one_class_svm", rename={"decision_function": "outside"}
):
    """A detector whose score is a row's signed distance outside the SVM's boundary."""

    has_training_rows = True

    decision_function: KernelExpansion

    def check_width(self, width: int) -> None:
        self.decision_function.check_width(width)

    def score_samples(self, z: Array) -> Array:
        return self.decision_function.predict(z)

    def compute_outlier_distance(self, z: Array) -> Array:
        """Return 1 plus the distance to the boundary, along the line to the training mean.

        The score itself cannot serve, as that of a Gaussian kernel is bounded.
        """
        norms = np.sqrt(compute_squared_norms(z))
        directions = z / np.maximum(norms, 1e-12)[:, None]
        # Bisect log(1 + radius), which is as precise for a distant row as for a near one.
        inner, outer = np.zeros(len(z)), np.log1p(norms)
        for _ in range(_BISECTION_STEPS):
            middle = (inner + outer) / 2
            is_outlier = self.detect_outliers(directions * np.expm1(middle)[:, None])
            inner, outer = np.where(is_outlier, inner, middle), np.where(is_outlier, middle, outer)
        normal_radius = np.sqrt(z.shape[1]) + 1.65  # holds about 99% of standard normal rows
        return 1 + (norms - np.expm1(inner)) / normal_radius


class NoveltyModel(FittedStruct, frozen=True, rename={"term_indices": "terms", "center": "centre"}):
    """A detector and its input standardization: z = (x[:, term_indices] − center) / scale."""

    term_indices: Array  # indices into `drop_text_encoders(preprocessor).terms`
    center: Array
    scale: Array
    detector: ClusterDetector | OneClassSvmDetector

    def __post_init__(self) -> None:
        check_index_array(self.term_indices, None, 2**31)
        check_float_array(self.center, len(self.term_indices))
        check_float_array(self.scale, len(self.term_indices))
        check_invariant(
            len(self.term_indices) > 1 and (self.scale > 0).all(),
            "two or more term_indices and scale > 0",
        )
        self.detector.check_width(len(self.term_indices))

    def check_preprocessor(self, preprocessor: Preprocessor) -> None:
        check_index_array(self.term_indices, None, len(drop_text_encoders(preprocessor).terms))

    def score_samples(self, preprocessor: Preprocessor, frame: pd.DataFrame) -> Array:
        """Return each row's score minus the threshold, which is positive for outliers."""
        scores = [
            self.detector.score_samples(z) for z in self._iter_scaled_chunks(preprocessor, frame)
        ]
        return np.concatenate(scores) - self.detector.threshold

    def detect_outliers(self, preprocessor: Preprocessor, frame: pd.DataFrame) -> Array:
        return np.concatenate(
            [
                self.detector.detect_outliers(z)
                for z in self._iter_scaled_chunks(preprocessor, frame)
            ]
        )

    def compute_distance(self, preprocessor: Preprocessor, frame: pd.DataFrame) -> Array:
        """Return 1 for a row within the threshold, and for an outlier a distance above 1."""
        distances = []
        for z in self._iter_scaled_chunks(preprocessor, frame):
            distance, is_outlier = np.ones(len(z)), self.detector.detect_outliers(z)
            if is_outlier.any():
                distance[is_outlier] = self.detector.compute_outlier_distance(z[is_outlier])
            distances.append(distance)
        return np.concatenate(distances)

    def find_outlying_columns(
        self, preprocessor: Preprocessor, frame: pd.DataFrame
    ) -> Array | None:
        """Return each row's two most outlying column names, as (rows, 2), if supported."""
        terms = drop_text_encoders(preprocessor).terms
        column_codes, names = pd.factorize(
            np.array([terms[index].column for index in self.term_indices], dtype=object)
        )
        pairs = []
        for z in self._iter_scaled_chunks(preprocessor, frame):
            if (contributions := self.detector.compute_contributions(z)) is None:
                return None
            first = column_codes[contributions.argmax(axis=1)]
            second = column_codes[
                np.where(column_codes == first[:, None], -1, contributions).argmax(axis=1)
            ]
            pairs.append(np.sort(np.column_stack([first, second]), axis=1))
        return np.asarray(names)[np.concatenate(pairs)]

    def _iter_scaled_chunks(
        self, preprocessor: Preprocessor, frame: pd.DataFrame
    ) -> Iterator[Array]:
        for x in drop_text_encoders(preprocessor).transform_chunks(frame, copies=6):
            z = x.take(self.term_indices, axis=1)
            z -= self.center
            z /= self.scale
            # The limit is large enough to be an outlier and small enough that no power overflows.
            yield np.clip(z, -1e6, 1e6, out=z)


def drop_text_encoders(preprocessor: Preprocessor) -> Preprocessor:
    """Remove the text encoders: new word combinations are normal, and text is slow to encode."""
    encoders = tuple(
        encoder for encoder in preprocessor.encoders if not isinstance(encoder, TextEncoder)
    )
    return (
        preprocessor
        if len(encoders) == len(preprocessor.encoders)
        else Preprocessor(encoders=encoders)
    )
