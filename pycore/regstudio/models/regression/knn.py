"""k nearest neighbours: predict the mean target of the k training rows that are closest.

The interval is based on the spread of those targets.
"""

from typing import Annotated

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.memory import CHUNK_BYTES, Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.neighbours import DistanceMetric, KnnPredictor, Weighting

INTERVAL_METHOD = IntervalMethod(
    "neighbour interval", "It assumes that a new row varies like its neighbours."
)
MAX_STORED_ROWS = 200_000
NOISE_SAMPLE_SIZE = 100
MAX_LOO_ROWS = 3_000


class KnnSettings(Settings, frozen=True):
    """The settings of k-nearest-neighbour regression."""

    neighbours: Annotated[
        int,
        require_between(1, 500),
        declare_setting(
            "Number of neighbours", "More give a smoother model.", tune=DefaultRange(2, 40)
        ),
    ] = 7
    weighting: Annotated[
        Weighting,
        declare_setting(
            "Weighting",
            "Whether nearer neighbours count for more.",
            choices={"distance": "Inverse distance", "uniform": "Uniform"},
        ),
    ] = "distance"
    metric: Annotated[
        DistanceMetric,
        declare_setting(
            "Distance metric",
            "Manhattan is less swayed by one large difference, and slower.",
            choices={"euclidean": "Euclidean", "manhattan": "Manhattan"},
        ),
    ] = "euclidean"
    max_rows: Annotated[
        int,
        require_between(10, MAX_STORED_ROWS),
        declare_setting(
            "Maximum stored rows",
            "Of a larger table, a random sample is kept. Limits file size and prediction time.",
            expert=True,
        ),
    ] = 50_000


def fit_knn(problem: Problem, settings: KnnSettings) -> Fit:
    """Store up to `max_rows` training rows, and estimate the noise by leave-one-out."""
    # Shuffle, so that distance ties do not favour the first rows of a sorted table.
    permutation = problem.create_rng().permutation(len(problem.y))
    stored_rows = permutation[: settings.max_rows]
    model = KnnPredictor(
        problem.x[stored_rows],
        problem.y[stored_rows],
        min(settings.neighbours, len(stored_rows)),
        settings.weighting,
        settings.metric,
        problem.target_scale,
    )
    if problem.needs_spread and len(stored_rows) > 1:
        loo_rows = permutation[:NOISE_SAMPLE_SIZE]
        errors = _predict_leave_one_out(model, problem.x[loo_rows]).point - problem.y[loo_rows]
        model = replace(model, noise_std=float(np.sqrt(np.mean(errors**2))))

    def predict_out_of_sample() -> Estimate:
        point, spread = np.full((2, len(permutation)), np.nan)
        if len(stored_rows) > 1:
            loo_rows = permutation[:MAX_LOO_ROWS]
            estimate = _predict_leave_one_out(model, problem.x[loo_rows], problem.progress)
            point[loo_rows], spread[loo_rows], *_ = estimate
        return Estimate.from_symmetric_spread(point, spread)

    notes = []
    if model.neighbor_count < settings.neighbours:
        text = f"Only {len(stored_rows):,} rows are stored, so every prediction uses all of them."
        notes.append(Note(text, "warning", "Use fewer neighbours."))
    if settings.weighting == "distance":
        text = "A stored row is its own nearest neighbour, so the training error is near 0."
        notes.append(Note(text, advice="Judge this model on other rows."))
    return Fit(
        model,
        INTERVAL_METHOD,
        _build_subsample_notes(len(permutation), settings) + notes,
        facts={"stored_rows": len(stored_rows), "neighbours": model.neighbor_count},
        predict_out_of_sample=predict_out_of_sample,
    )


def _predict_leave_one_out(
    model: KnnPredictor, x: Array, progress: Progress = NULL_PROGRESS
) -> Estimate:
    """Predict each row of `x` with that row excluded from its neighbours.

    Row i of `x` must be stored row i, for every i below the number of stored rows.
    """
    query_count, chunks, row_offset = min(model.neighbor_count + 1, len(model.training_rows)), [], 0
    for indices, distances in model.find_neighbors(x, query_count):
        progress.report(row_offset / len(x), "Leaving out each row")
        is_other_row = indices != row_offset + np.arange(len(indices))[:, None]
        is_other_row[is_other_row.all(axis=1), -1] = False
        chunks.append(
            model.average_neighbors(
                *(a[is_other_row].reshape(-1, query_count - 1) for a in (indices, distances))
            )
        )
        row_offset += len(indices)
    return Estimate.from_chunks(chunks)


def _build_subsample_notes(row_count: int, settings: KnnSettings) -> list[Note]:
    """Return a warning if `row_count` exceeds `settings.max_rows`."""
    if row_count <= settings.max_rows:
        return []
    max_rows = min(row_count, MAX_STORED_ROWS)
    fix = Fix(f"Store {max_rows:,} rows", {"settings": {"max_rows": max_rows}})
    return [
        Note(
            f"The model keeps a random {settings.max_rows:,} of the {row_count:,} training rows.",
            "warning",
            "More stored rows are more accurate, and make predictions slower.",
            (fix,) if max_rows > settings.max_rows else (),
        )
    ]


def estimate_cost(shape: ProblemShape, settings: KnnSettings) -> Cost:
    """Estimate the memory and time of leave-one-out prediction, which dominates the fit."""
    row_count, column_count = shape
    stored_count = min(row_count, settings.max_rows)
    pair_count = stored_count * min(row_count, MAX_LOO_ROWS)
    operations_per_second = 3e9 if settings.metric == "euclidean" else 1e9
    return Cost(
        16 * stored_count * (column_count + 1)
        + 32 * row_count
        + min(24 * pair_count + 1e4 * column_count, CHUNK_BYTES),
        pair_count * (column_count + 10) / operations_per_second,
        advice="Store fewer rows, or use fewer features.",
    )


KNN = Family(
    "knn",
    "Nearest neighbours",
    "The average of the most similar training rows. Suits a few features on a common scale. "
    "The saved model holds those rows.",
    KnnSettings,
    fit_knn,
    estimate_cost,
    supports_loo=lambda _: True,
)
