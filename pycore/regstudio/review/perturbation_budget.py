"""Sampling of rows within a time budget, and batched prediction of their perturbed copies."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import CHUNK_BYTES, iter_chunks
from regstudio.base.progress import Progress
from regstudio.base.splitmix import draw_permutation
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.review.scored_rows import ScoredRows
from regstudio.training.outcomes import PointModel

TIME_BUDGET_SECONDS = 2.0
_MIN_ROWS = 20
_TIMING_ROW_COUNT = 64


class Perturbation(NamedTuple):
    """Replacement values for the terms `term_indices`: 1-D for all rows, or 2-D per row."""

    term_indices: Array
    values: Array


class PerturbationSample(NamedTuple):
    x: Array  # preprocessed rows, in random order
    rows: Array  # their indices in the dataset
    max_copies: int  # the number of perturbed copies of `x` that fit in the time budget


def group_terms_by_column(preprocessor: Preprocessor) -> dict[str, Array]:
    """Return the indices of the terms that encode each input column."""
    indices: dict[str, list[int]] = {column.name: [] for column in preprocessor.inputs}
    for index, term in enumerate(preprocessor.terms):
        indices[term.column].append(index)
    return {name: np.array(terms, dtype=np.intp) for name, terms in indices.items()}


def sample_within_budget(
    scored: ScoredRows, copy_count: int, max_rows: int, seconds: float
) -> PerturbationSample:
    """Sample up to `max_rows` rows so that predicting `copy_count` copies takes about `seconds`.

    The cost per row is estimated by timing a prediction.
    """
    pipeline = scored.outcomes.pipeline
    max_rows_in_memory = 4 * CHUNK_BYTES // (8 * max(1, len(pipeline.preprocessor.terms)))
    indices = draw_permutation(len(scored), 0)[: min(max_rows, max_rows_in_memory)]
    x = pipeline.preprocessor.transform(
        scored.outcomes.dataset.get_inputs(scored.row_indices[indices])
    )
    timing_rows = x[:_TIMING_ROW_COUNT]
    # Time twice, as the first call may load a library. The floor is for coarse browser timers.
    seconds_per_row = max(
        min(_time_prediction(pipeline, timing_rows) for _ in range(2)), 1e-5
    ) / len(timing_rows)
    row_budget = int(min(seconds / seconds_per_row, 1e12))
    row_count = min(len(x), max(_MIN_ROWS, row_budget // copy_count))
    return PerturbationSample(
        x[:row_count],
        scored.row_indices[indices[:row_count]],
        max(copy_count, row_budget // row_count),
    )


def predict_perturbed(
    pipeline: AnyPipeline | PointModel,
    x: Array,
    perturbations: Sequence[Perturbation],
    progress: Progress,
) -> Iterator[Array]:
    """Yield the predictions for `x` under each perturbation, recomputing only changed rows."""
    baseline = pipeline.predict_matrix(x)
    for batch in iter_chunks(len(perturbations), 2 * x.nbytes + baseline.nbytes):
        progress.report(batch.start / max(1, len(perturbations)), "Trying other values")
        changed_rows = [
            np.flatnonzero((x[:, perturbation.term_indices] != perturbation.values).any(axis=1))
            for perturbation in perturbations[batch]
        ]
        if not changed_rows:
            return
        split_indices = np.cumsum([len(rows) for rows in changed_rows])[:-1]
        stacked = x.take(np.concatenate(changed_rows), axis=0)
        for copy, rows, (terms, values) in zip(
            np.split(stacked, split_indices), changed_rows, perturbations[batch], strict=True
        ):
            copy[:, terms] = values[rows] if values.ndim > 1 else values
        batch_predictions = pipeline.predict_matrix(stacked) if len(stacked) else baseline[:0]
        for rows, changed_predictions in zip(
            changed_rows, np.split(batch_predictions, split_indices), strict=True
        ):
            predictions = baseline.copy()
            predictions[rows] = changed_predictions
            yield predictions


def _time_prediction(pipeline: AnyPipeline, x: Array) -> float:
    start = perf_counter()
    pipeline.predict_matrix(x.copy())
    return perf_counter() - start
