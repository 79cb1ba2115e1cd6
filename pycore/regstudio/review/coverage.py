"""Empirical coverage and width of prediction intervals."""

import numpy as np
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.views import Figure, Series
from regstudio.review.figures import (
    build_reference_line,
    describe_downsampling,
    downsample_indices,
    format_percent,
    round_values,
    split_points_by_coverage,
)
from regstudio.review.scored_rows import ScoredRows

CONFIDENCE_LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def compute_coverage_curve(scored: ScoredRows, calibrated: bool = True) -> pd.DataFrame:
    """Return interval scores by confidence level, omitting levels whose coverage is undefined."""
    if not scored.outcomes.pipeline.interval_kinds:
        raise StudioError("This model has no interval, and so no coverage.")
    scores, score_intervals = {}, scored.target_kind.score_intervals
    for confidence_level in sorted({*CONFIDENCE_LEVELS, scored.confidence_level}):
        bounds = scored.outcomes.compute_intervals(
            scored.part, confidence_level, None if calibrated else "uncorrected"
        )
        scores[confidence_level] = score_intervals(
            scored.actual, bounds["lower"], bounds["upper"], confidence_level
        )
    table = pd.DataFrame(list(scores.values()), pd.Index(list(scores), name="level"), dtype=float)
    return table.dropna(subset="coverage")


def plot_coverage_curve(scored: ScoredRows) -> Figure:
    """Plot empirical against nominal coverage, with and without calibration."""
    calibrated = scored.outcomes.pipeline.calibration is not None
    table, extent = compute_coverage_curve(scored), np.array([50.0, 100.0])
    name = "Calibrated" if calibrated else "Uncorrected"
    series = [_build_coverage_series(name, round_values(100 * table.index), table)]
    if calibrated and "uncorrected" in scored.outcomes.pipeline.interval_kinds:
        uncorrected = compute_coverage_curve(scored, calibrated=False)
        x, y = round_values(100 * uncorrected.index), round_values(100 * uncorrected["coverage"])
        series.append(Series("Before calibration", "line", x, y))
    return Figure(
        "Promised against observed coverage",
        "Interval level (%)",
        "Rows within their interval (%)",
        (*series, build_reference_line("As promised", extent, extent)),
        f"True intervals lie on the dashed line, give or take the bars, which show what chance "
        f"allows with {scored.row_count_text}. Below the line, intervals are too narrow.",
    )


def plot_interval_widths(scored: ScoredRows) -> Figure:
    """Plot each row's interval width against its prediction."""
    width = scored.upper - scored.lower
    indices = downsample_indices(scored.prediction, width)
    return Figure(
        "Interval width against prediction",
        f"Predicted {scored.record.target}",
        "Width (upper − lower)",
        tuple(split_points_by_coverage(scored, scored.prediction, width, indices)),
        "Intervals are wider where the model is less sure. Misses should be scattered; where they "
        "gather, the intervals are too narrow." + describe_downsampling(len(indices), len(scored)),
    )


def plot_group_coverage(scores: pd.DataFrame, confidence_level: float) -> Figure:
    """Plot the coverage of each group in `scores` against the nominal `confidence_level`."""
    labels = scores.index.to_numpy(object)
    return Figure(
        f"Coverage by {scores.index.name}",
        str(scores.index.name),
        "Rows within their interval (%)",
        (
            _build_coverage_series("Coverage", labels.tolist(), scores),
            build_reference_line(
                f"Promised: {format_percent(confidence_level)}",
                labels,
                100 * confidence_level,
                "category",
            ),
        ),
        "The level is promised over all rows, not for each group. A bar that lies wholly below the "
        "dashed line suggests that a group's intervals are too narrow.",
        "category",
    )


def _build_coverage_series(
    name: str, x: list[str | int | float | None], scores: pd.DataFrame
) -> Series:
    """Return the coverage in `scores` as percentages, with confidence limits as error bars."""
    percentages = (
        round_values(100 * scores[key]) for key in ("coverage", "coverage_low", "coverage_high")
    )
    coverage, lower, upper = percentages
    return Series(name, "points", x, coverage, lower, upper)
