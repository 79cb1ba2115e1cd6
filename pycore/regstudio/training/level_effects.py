"""Shrunken effects of a category's levels on the target, and their cross-fitted training values.

    effect = shrinkage(row count) × mean(target − the other terms' linear fit)

A training row's own target must not enter its term, or a model would trust the term too much.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.splitmix import draw_permutation
from regstudio.prediction.dependent_rows import estimate_variance_components
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.scaling import fit_scaler

_FOLD_COUNT = 10
_BACKFITTING_PASSES = 6
_MAX_ADJUSTMENT_CELLS, _MAX_ADJUSTMENT_TERMS = 4_000_000, 200
_MIN_LEVEL_ROWS = 2  # the effect of a single row would disclose its target


def estimate_effects(residuals: Array, levels: Array, level_count: int) -> Array:
    """Return the best linear unbiased prediction of each level's effect on `residuals`."""
    sizes = np.bincount(levels, minlength=level_count)
    if not len(residuals):
        return np.zeros(level_count)
    means = np.bincount(levels, residuals - residuals.mean(), level_count) / np.maximum(sizes, 1)
    return estimate_variance_components(residuals, levels).compute_shrinkage(sizes) * means


def assign_folds(clusters: Array) -> Array:
    """Return a fold number for each row, which is equal within each of `clusters`."""
    codes = np.unique(clusters, return_inverse=True)[1]
    return (draw_permutation(int(codes.max()) + 1, 0) % _FOLD_COUNT)[codes]


def cross_fit_effects(residuals: Array, levels: Array, folds: Array) -> Array:
    """Return the effect of each row's level, estimated without the rows of its fold."""
    effects, level_count = np.zeros(len(levels)), int(levels.max()) + 1
    for fold in np.unique(folds):
        is_holdout = folds == fold
        fold_effects = estimate_effects(residuals[~is_holdout], levels[~is_holdout], level_count)
        effects[is_holdout] = fold_effects[levels[is_holdout]]
    return effects


def fit_level_effects(
    preprocessor: Preprocessor,
    frame: pd.DataFrame,
    y: Array,
    clusters: Array,
    options: PreprocessingOptions,
) -> tuple[Preprocessor, dict[int, Array]]:
    """Return `preprocessor` with fitted effects, and their cross-fitted values by term index.

    `preprocessor` was fitted on `frame`. Rows with equal `clusters` are held out together.
    """
    encoders = dict(_iter_effect_encoders(preprocessor))
    levels = {term: e.find_slots(frame[e.input.name]) for term, e in encoders.items()}
    scale = float(abs(y - y.mean()).max()) or 1.0
    target, basis = (y - y.mean()) / scale, _build_basis(preprocessor, frame)
    row_effects = {term: np.zeros(len(y)) for term in encoders}
    fitted, cross_fitted = {}, {}
    for remaining_passes in reversed(range(_BACKFITTING_PASSES)):
        for term, encoder in encoders.items():
            remainder = target - sum(row_effects.values())
            residuals = remainder - basis @ (remainder @ basis) + row_effects[term]
            effects = estimate_effects(residuals, levels[term], len(encoder.slots))
            row_effects[term] = effects[levels[term]]
            if remaining_passes:
                continue
            effects[np.bincount(levels[term], minlength=len(effects)) < _MIN_LEVEL_ROWS] = 0
            scaler = fit_scaler(scale * effects[levels[term]], options)
            fitted[encoder.input.name] = replace(
                encoder, slot_effects=tuple((scale * effects).tolist()), scaler=scaler
            )
            values = cross_fit_effects(residuals, levels[term], assign_folds(clusters))
            cross_fitted[term] = scaler.transform(scale * values.clip(effects.min(), effects.max()))
    all_encoders = tuple(fitted.get(e.input.name, e) for e in preprocessor.encoders)
    return Preprocessor(encoders=all_encoders), cross_fitted


def has_level_effects(preprocessor: Preprocessor) -> bool:
    return any(_iter_effect_encoders(preprocessor))


def _iter_effect_encoders(preprocessor: Preprocessor) -> Iterator[tuple[int, CategoryEncoder]]:
    """Yield the term index and the encoder of each category that is encoded by its effects."""
    for encoder, terms in preprocessor.iter_term_slices():
        if isinstance(encoder, CategoryEncoder) and encoder.slot_effects:
            yield terms.start, encoder


def _build_basis(preprocessor: Preprocessor, frame: pd.DataFrame) -> Array:
    """Return an orthonormal basis of the centred terms of the narrowest encoders."""
    free_terms = min(_MAX_ADJUSTMENT_TERMS, len(frame) // 4, _MAX_ADJUSTMENT_CELLS // len(frame))
    encoders = []
    for encoder in sorted(preprocessor.encoders, key=lambda encoder: len(encoder.list_terms())):
        if (free_terms := free_terms - len(encoder.list_terms())) >= 0:
            encoders.append(encoder)
    x = Preprocessor(encoders=tuple(encoders)).transform(frame)
    x -= x.mean(axis=0)
    x /= np.maximum(abs(x).max(axis=0), 1e-300)
    eigenvalues, eigenvectors = np.linalg.eigh(x.T @ x)
    is_retained = eigenvalues > 1e-9 * eigenvalues.max(initial=0)
    return x @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]))
