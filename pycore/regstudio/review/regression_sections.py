"""The review sections that are specific to a numeric target."""

import numpy as np

from regstudio.base.views import Block
from regstudio.review import coverage, error_analysis, residuals, scores
from regstudio.review.groups import group_rows
from regstudio.review.request import NO_ROWS_NOTE, SectionRequest


def build_residuals_section(request: SectionRequest) -> list[Block]:
    """Return the residuals' summary, histogram, Q–Q plot and plot by group."""
    if not (scored := request.scored):
        return [NO_ROWS_NOTE]
    blocks: list[Block] = [
        residuals.summarize_residuals(scored),
        residuals.plot_histogram(scored),
        residuals.plot_normal_quantiles(scored),
    ]
    if groups := group_rows(scored, request.group_by):
        labels = np.array(groups.labels, dtype=object)[groups.codes]
        blocks.append(residuals.plot_residuals(scored, groups.name, labels, "category"))
    return blocks


def build_intervals_section(request: SectionRequest) -> list[Block]:
    return request.build_coverage_blocks(
        "Intervals by {group}",
        scores.INTERVAL_SCORES,
        scores.INTERVAL_CAPTION,
        coverage.plot_interval_widths,
    )


def build_errors_section(request: SectionRequest) -> list[Block]:
    """Return the error summary, the scores by group and the worst rows."""
    if not (scored := request.scored):
        return [NO_ROWS_NOTE]
    groups = request.compute_group_scores()
    blocks: list[Block] = [error_analysis.summarize_errors(scored, groups)]
    if groups is not None:
        title, kind = f"Scores by {groups.index.name}", request.target_kind
        blocks += [
            error_analysis.plot_group_errors(groups, kind.primary_loss),
            scores.build_score_table(title, groups, kind.point_score_names, kind.score_caption),
        ]
    return [*blocks, error_analysis.build_worst_rows_table(scored)]
