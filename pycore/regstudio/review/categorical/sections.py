"""The review sections that are specific to ordinal and nominal targets."""

from regstudio.base.views import Block, TextBlock
from regstudio.review import error_analysis, scores
from regstudio.review.categorical import confusion, probabilities
from regstudio.review.request import NO_ROWS_NOTE, SectionRequest

_RANGE_SCORES = (*scores.COVERAGE_SCORES, "levels_in_range")
_RANGE_CAPTION = (
    "Coverage is the share of rows whose level is within their range; with 95% confidence, the "
    "true share lies between “at least” and “at most”. A range holds whole levels and always the "
    "predicted one, so it may cover more than it promises."
)


def build_reliability_section(request: SectionRequest) -> list[Block]:
    """Return the confidence summary and the reliability diagram."""
    if request.model.record.metrics[request.part]["log_loss"] is None:
        return [TextBlock("This model gives no probabilities.")]
    if not (scored := request.scored):
        return [NO_ROWS_NOTE]
    return [probabilities.summarize_confidence(scored), probabilities.plot_reliability(scored)]


def build_roc_section(request: SectionRequest) -> list[Block]:
    """Return the reliability section followed by the ROC curves."""
    scored = request.scored
    if not scored or scored.estimate.probabilities is None:
        return build_reliability_section(request)
    return [*build_reliability_section(request), probabilities.plot_roc_curves(scored)]


def build_ranges_section(request: SectionRequest) -> list[Block]:
    return request.build_coverage_blocks("Ranges by {group}", _RANGE_SCORES, _RANGE_CAPTION)


def build_errors_section(request: SectionRequest) -> list[Block]:
    """Return the misclassification summary, scores by class and group, and the worst rows."""
    if not (scored := request.scored):
        return [NO_ROWS_NOTE]
    blocks: list[Block] = [
        confusion.summarize_misclassifications(scored),
        confusion.build_class_score_table(scored),
    ]
    if (groups := request.compute_group_scores()) is not None:
        title, kind = f"Scores by {groups.index.name}", request.target_kind
        blocks += [
            error_analysis.plot_group_errors(groups, kind.primary_loss),
            scores.build_score_table(title, groups, kind.point_score_names, ""),
        ]
    has_errors = (scored.actual != scored.prediction).any()
    return [*blocks, confusion.build_worst_rows_table(scored)] if has_errors else blocks
