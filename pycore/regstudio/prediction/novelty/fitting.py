"""Fitting of novelty detectors, from the training rows' features only."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.linalg import multiply_matrices
from regstudio.base.splitmix import draw_permutation, draw_uniform, sample_indices
from regstudio.prediction.novelty.detectors import (
    MAX_CLUSTERS,
    ClusterDetector,
    NoveltyModel,
    OneClassSvmDetector,
    drop_text_encoders,
)
from regstudio.prediction.novelty.options import NoveltySettings
from regstudio.prediction.predictors.kernels import Kernel, KernelExpansion, compute_squared_norms
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.numbers import NumberEncoder, ScalarEncoder
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.replicates import label_copies, label_units
from regstudio.prediction.preprocessing.tails import estimate_tail_margin


def compute_threshold(holdout_scores: Array, units: Array, false_positive_rate: float) -> float:
    """Return the score that a new inlier exceeds with probability about `false_positive_rate`.

    If the rows have too few independent `units` for that quantile, their tail is extrapolated.
    """
    rank = min(
        len(holdout_scores), math.ceil((len(holdout_scores) + 1) * (1 - false_positive_rate))
    )
    threshold = float(np.sort(holdout_scores)[rank - 1])
    unit_scores = np.sort(pd.Series(holdout_scores).groupby(units).median().to_numpy())[::-1]
    if margin := estimate_tail_margin(unit_scores, len(unit_scores), false_positive_rate):
        threshold = max(threshold, float(unit_scores[0]) + margin)
    # The tolerance keeps rounding, on any platform, from putting tied rows above the threshold.
    return threshold + 1e-9 * float(abs(holdout_scores).max())


# The default detector: k-means finds the clusters, and each gets a full-covariance Gaussian.

FALSE_POSITIVE_RATE = 0.01
# Ensures that a center is an aggregate and never discloses a single training row.
MIN_CLUSTER_SIZE = 10
_MAX_PRODUCTS_PER_ROW = 4_096  # clusters × terms², which is the work for each predicted row
_K_MEANS_ITERATIONS = 4
_FOLD_COUNT = 5
# The weight, in rows, of the pooled covariance in each cluster's covariance.
_PRIOR_ROWS = 5
_MIN_VARIANCE = 1e-3  # in any direction, so that exact constraints leave room for rounding


def fit_clusters(z: Array, units: Array) -> ClusterDetector:
    """Fit a detector to the standardized rows `z`, with a threshold from out-of-fold scores.

    `units` numbers the rows from 0. Rows with the same number share a fold.
    """
    row_count, width = z.shape
    max_clusters = min(
        MAX_CLUSTERS,
        _MAX_PRODUCTS_PER_ROW // width**2,
        row_count // (MIN_CLUSTER_SIZE + width),
    )
    scores, folds = np.zeros(row_count), units % _FOLD_COUNT
    for fold in np.unique(folds):
        is_holdout = folds == fold
        scores[is_holdout] = _fit_gaussians(z[~is_holdout], max_clusters).score_samples(
            z[is_holdout]
        )
    threshold = compute_threshold(scores, units, FALSE_POSITIVE_RATE)
    return replace(_fit_gaussians(z, max_clusters), threshold=threshold)


def _fit_gaussians(z: Array, max_clusters: int) -> ClusterDetector:
    """Return a detector of at most `max_clusters` clusters, with a threshold of 0."""
    row_count, width = z.shape
    labels = _run_k_means(z, max(1, max_clusters))
    cluster_sizes = np.bincount(labels).astype(np.float64)
    centers = _compute_centers(z, labels)
    residuals = z - centers[labels]
    scatters = np.array(
        [_compute_scatter_matrix(residuals[labels == k]) for k in range(len(cluster_sizes))]
    )
    weights = (cluster_sizes + _PRIOR_ROWS)[:, None, None]
    covariances = (scatters + _PRIOR_ROWS * scatters.sum(axis=0) / row_count) / weights
    # With about as many terms as rows, the smallest sample variances are far too small.
    ridge = _MIN_VARIANCE + min(1.0, width / row_count) ** 3 * z.var(axis=0)
    cholesky_factors = np.linalg.cholesky(covariances + np.diag(ridge))
    whiteners = np.ascontiguousarray(np.linalg.inv(cholesky_factors).transpose(0, 2, 1))
    offsets = 2 * np.log(cholesky_factors.diagonal(axis1=1, axis2=2)).sum(axis=1) - 2 * np.log(
        cluster_sizes / row_count
    )
    return ClusterDetector(0.0, centers, whiteners, offsets)


def _run_k_means(z: Array, max_clusters: int) -> Array:
    """Return each row's cluster label.

    The initialization is deterministic: it repeatedly bisects the cluster with the most inertia.
    """
    labels, inertias = np.zeros(len(z), dtype=np.intp), [_compute_inertia(z)]
    for new_label in range(1, max_clusters):
        split_label = int(np.argmax(inertias))
        if not inertias[split_label]:
            break
        rows = np.flatnonzero(labels == split_label)
        residuals = z[rows] - z[rows].mean(axis=0)
        is_positive = residuals @ _compute_principal_axis(residuals) > 0
        if is_positive.all() or not is_positive.any():
            break
        labels[rows[is_positive]] = new_label
        inertias[split_label] = _compute_inertia(residuals[~is_positive])
        inertias.append(_compute_inertia(residuals[is_positive]))
    if not labels.any():
        return labels
    for _ in range(_K_MEANS_ITERATIONS):
        labels = _assign_clusters(z, _select_large_centers(z, labels))
    # Retained clusters only gain rows, so none can fall below MIN_CLUSTER_SIZE.
    return _assign_clusters(z, _select_large_centers(z, labels), labels)


def _select_large_centers(z: Array, labels: Array) -> Array:
    return _compute_centers(z, labels)[np.bincount(labels) >= MIN_CLUSTER_SIZE]


def _assign_clusters(z: Array, centers: Array, labels: Array | None = None) -> Array:
    """Return each row's nearest center. With `labels`, reassign only undersized clusters' rows."""
    nearest = (compute_squared_norms(centers) - 2 * multiply_matrices(z, centers.T)).argmin(axis=1)
    if labels is None:
        return nearest
    is_retained = np.bincount(labels) >= MIN_CLUSTER_SIZE
    return np.where(is_retained[labels], (np.cumsum(is_retained) - 1)[labels], nearest)


def _compute_centers(z: Array, labels: Array) -> Array:
    sums = np.column_stack([np.bincount(labels, column) for column in z.T])
    return sums / np.maximum(np.bincount(labels), 1)[:, None]


def _compute_principal_axis(residuals: Array) -> Array:
    return np.linalg.eigh(_compute_scatter_matrix(residuals))[1][:, -1]


def _compute_inertia(z: Array) -> float:
    """Return the sum of squares about the mean, or 0 if `z` has too few rows to split."""
    return float(z.var(axis=0).sum() * len(z)) if len(z) >= 2 * MIN_CLUSTER_SIZE else 0.0


def _compute_scatter_matrix(residuals: Array) -> Array:
    return multiply_matrices(residuals.T, residuals)


def fit_one_class_svm(z: Array, units: Array, settings: NoveltySettings) -> OneClassSvmDetector:
    """Fit a one-class SVM (Schölkopf et al., 2001), which separates `z` from the origin.

    A third of the `units` is held out to widen a boundary that is too tight.
    """
    from sklearn.svm import OneClassSVM

    is_holdout = units % 3 == 0
    holdout_rows, training_rows = z[is_holdout], z[~is_holdout]
    width = z.shape[1]
    if settings.novelty_kernel == "gaussian":
        kernel, center = Kernel("rbf"), np.zeros(width)
        length_scales = np.full(width, np.sqrt((settings.novelty_width or width) / 2))
    else:
        kernel = Kernel("linear")
        if settings.novelty_kernel == "polynomial":
            kernel = Kernel("polynomial", degree=settings.novelty_degree, offset=1.0)
        # No hyperplane separates rows from an interior origin, so shift it to the column minima.
        center, length_scales = z.min(axis=0), np.ptp(z, axis=0) * np.sqrt(width)
    scaled_rows = (training_rows - center) / length_scales
    svm = OneClassSVM(
        kernel="precomputed", nu=settings.novelty_nu, tol=settings.novelty_tolerance
    ).fit(kernel.compute_matrix(scaled_rows, scaled_rows))
    decision_function = KernelExpansion(
        kernel=kernel,
        center=center,
        length_scales=length_scales,
        training_rows=scaled_rows[svm.support_],
        weights=-svm.dual_coef_[0],
        intercept=-float(svm.intercept_[0]),
        noise_std=0.0,
    )
    threshold = compute_threshold(
        decision_function.predict(holdout_rows), units[is_holdout], settings.novelty_nu
    )
    return OneClassSvmDetector(max(threshold, settings.novelty_tolerance), decision_function)


MIN_NOVELTY_ROWS = 20
MAX_NOVELTY_ROWS = 2_000
MAX_NOVELTY_TERMS = 64
# A rare category is not an unusual combination, and would use up the false positive rate.
_MIN_CATEGORY_FRACTION = 0.05
_MAX_FACTOR_LEVELS = 12


def fit_novelty(
    preprocessor: Preprocessor,
    frame: pd.DataFrame,
    rows: Array,
    settings: NoveltySettings,
    groups: Array | None = None,
) -> NoveltyModel | None:
    """Fit a novelty model to the distinct `rows` of `frame`.

    If new rows come from new groups, `groups` holds the integer group code of each row of `frame`.
    Return None if `settings.novelty` is "off", or if there are too few rows or usable columns.
    """
    if settings.novelty == "off":
        return None
    non_text = drop_text_encoders(preprocessor)
    rows = rows[sample_indices(len(rows), MAX_NOVELTY_ROWS)]
    rows = rows[draw_permutation(len(rows), 0)]
    frame = frame.take(rows)
    x = non_text.transform(frame)
    # Imputed values are not observed combinations, and would distort the fit.
    is_complete = np.ones(len(x), dtype=bool)
    for row_mask in non_text.find_unknown_values(frame).values():
        is_complete &= ~row_mask
    if is_complete.sum() >= MIN_NOVELTY_ROWS:
        x, rows = x[is_complete], rows[is_complete]

    is_varying = np.ptp(x, axis=0) > 1e-12 * abs(x).max(axis=0)
    candidates = sorted(
        (is_category, term)
        for is_category, term in _iter_candidate_terms(non_text)
        if is_varying[term]
    )[:MAX_NOVELTY_TERMS]
    term_indices = np.sort([term for _, term in candidates]).astype(np.int32)
    if len({non_text.terms[term].column for term in term_indices}) < 2:
        return None
    distinct = np.unique(label_copies(x[:, term_indices]), return_index=True)[1]
    if len(distinct) < MIN_NOVELTY_ROWS:
        return None
    x, rows = x[distinct], rows[distinct]
    units = label_units(x[:, term_indices], None if groups is None else groups[rows])
    for is_category, term in candidates:
        if not is_category:
            x[:, term] = _dequantize_factor(x[:, term], seed=term)
    x = x[:, term_indices]
    center, span = x.mean(axis=0), np.ptp(x, axis=0)
    scale = ((x - center) / span).std(axis=0) * span
    z = (x - center) / scale
    detector = (
        fit_clusters(z, units)
        if settings.novelty == "clusters"
        else fit_one_class_svm(z, units, settings)
    )
    return NoveltyModel(term_indices, center, scale, detector)


def _dequantize_factor(values: Array, seed: int) -> Array:
    """Spread each of a few repeated levels halfway to its neighbours, so no gap separates them."""
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) > min(_MAX_FACTOR_LEVELS, len(values) // 2):
        return values
    padded = np.r_[2 * levels[0] - levels[1], levels, 2 * levels[-1] - levels[-2]]
    positions = codes + 0.5 + draw_uniform(len(values), seed)
    return np.interp(positions, np.arange(len(padded)), padded)


def _iter_candidate_terms(preprocessor: Preprocessor) -> Iterator[tuple[bool, int]]:
    """Yield (is_category, term index) for each frequent category and each number but a time."""
    for encoder, terms in preprocessor.iter_term_slices():
        start = terms.start
        if isinstance(encoder, NumberEncoder) and encoder.cycle:
            yield from ((False, start), (False, start + 1))
        elif isinstance(encoder, ScalarEncoder):
            if not (encoder.limits and encoder.limits.is_time):
                yield False, start
        elif isinstance(encoder, CategoryEncoder) and not encoder.scaler:
            for index, fraction in enumerate(
                encoder.slot_fractions[encoder.has_reference :], start
            ):
                if _MIN_CATEGORY_FRACTION <= fraction <= 1 - _MIN_CATEGORY_FRACTION:
                    yield True, index
        else:
            yield False, start
