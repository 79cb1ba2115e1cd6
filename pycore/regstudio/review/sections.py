"""Builders of the review's sections. Each has a text summary, then plots, then tables."""

from collections.abc import Callable, Sequence
from functools import partial

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list
from regstudio.base.notes import Note
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.views import Block
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review import (
    SECTION_CONTROLS,
    explanation,
    importance,
    regression_sections,
    residuals,
)
from regstudio.review.categorical import confusion, curves
from regstudio.review.categorical import sections as categorical_sections
from regstudio.review.diagnostics import FINDING_COLLECTORS
from regstudio.review.feature_effects import build_feature_blocks, rank_features
from regstudio.review.groups import list_group_columns
from regstudio.review.model_details import build_detached_section, build_details_section
from regstudio.review.request import NO_ROWS_NOTE, SectionRequest
from regstudio.review.scored_rows import PART_NAMES, ScoredRows
from regstudio.training.outcomes import SplitPredictions

__all__ = ["NO_ROWS_NOTE", "build_section", "list_control_choices"]


def build_section(
    model: FittedModel,
    outcomes: SplitPredictions | None,
    section: str,
    part: str = "validation",
    feature: str | None = None,
    group_by: str | None = None,
    progress: Progress = NULL_PROGRESS,
    hides_names: bool = False,
) -> list[Block]:
    """Return the blocks of `section`. Test rows and scores are used only if `part` is "test".

    If `outcomes` is None, return only the blocks that the model and its record can provide.
    """
    kind = get_target_kind(model.record)
    for option, value, choices in (("section", section, kind.sections), ("part", part, PART_NAMES)):
        if value not in choices:
            message = f"There is no {option} “{value}”. There are {format_list(choices)}."
            raise StudioError(message, option=option)
    if model.record.detached:
        return build_detached_section(model, section)
    notes: list[Block] = []
    if "part" in SECTION_CONTROLS[section] and part not in model.record.metrics:
        notes.append(Note(f"There are no {part} rows, so these are the training rows."))
        part = "train"
    scored = None
    if outcomes and "part" in SECTION_CONTROLS[section]:
        scored = ScoredRows.from_outcomes(model.record, outcomes, part, hides_names)
    build_blocks = _SECTION_BUILDERS[kind.sections[section]]
    return notes + build_blocks(SectionRequest(model, scored, part, feature, group_by, progress))


def list_control_choices(
    model: FittedModel, outcomes: SplitPredictions | None
) -> dict[str, list[str]]:
    """Return the valid values of each control of `build_section`, with the default first."""
    return {
        "part": [part for part in ("validation", "train", "test") if part in model.record.metrics],
        "feature": rank_features(model.record, model.pipeline.preprocessor),
        "group_by": list_group_columns(outcomes.dataset) if outcomes else [],
    }


def _build_fit_section(
    plot_builders: Sequence[Callable[[ScoredRows], Block]], request: SectionRequest
) -> list[Block]:
    """Return the verdict, findings, plots from `plot_builders` and scores."""
    scored, notes, kind = request.scored, request.model.record.notes, request.target_kind
    blocks: list[Block] = [request.build_verdict()]
    blocks += FINDING_COLLECTORS[kind.value_kind](scored) if scored else []
    blocks += [note for note in notes if note.severity != "info"]
    blocks += [build_plot(scored) for build_plot in plot_builders] if scored else []
    blocks.append(request.build_part_table("Scores", kind.point_score_names, kind.score_caption))
    blocks += [note for note in notes if note.severity == "info"]
    return blocks if scored else [*blocks, NO_ROWS_NOTE]


def _build_feature_section(
    build_blocks: Callable[[FittedModel, ScoredRows | None, str, Progress], list[Block]],
    request: SectionRequest,
) -> list[Block]:
    """Call `build_blocks` for the requested feature, or by default the most important one."""
    ranked = rank_features(request.model.record, request.model.pipeline.preprocessor)
    if not (feature := request.feature or next(iter(ranked), None)):
        return [Note("This model has no number, category or date to plot against.")]
    return build_blocks(request.model, request.scored, feature, request.progress)


def _build_explanation_section(request: SectionRequest) -> list[Block]:
    """Return permutation importance, native importance and the model's structure."""
    model, scored = request.model, request.scored
    blocks: list[Block] = []
    if scored and len(scored) >= importance.MIN_IMPORTANCE_ROWS:
        blocks += importance.build_importance_blocks(scored, request.progress)
    elif scored:
        blocks.append(Note(f"Importance cannot be measured on {scored.row_count_text}."))
    blocks[2:2] = explanation.plot_native_importance(model)
    blocks += explanation.describe_model_structure(model)
    return blocks if scored else [*blocks, NO_ROWS_NOTE]


# Keyed by the view ids in `TargetKind.sections`.
_SECTION_BUILDERS: dict[str, Callable[[SectionRequest], list[Block]]] = {
    "residual_fit": partial(
        _build_fit_section,
        (residuals.plot_actual_vs_predicted, residuals.plot_residuals_vs_predicted),
    ),
    "confusion_fit": partial(
        _build_fit_section, (confusion.plot_class_counts, confusion.build_confusion_table)
    ),
    "residuals": regression_sections.build_residuals_section,
    "reliability": categorical_sections.build_reliability_section,
    "reliability_and_roc": categorical_sections.build_roc_section,
    "intervals": regression_sections.build_intervals_section,
    "ranges": categorical_sections.build_ranges_section,
    "prediction_curve": partial(_build_feature_section, build_feature_blocks),
    "probability_curves": partial(_build_feature_section, curves.build_feature_blocks),
    "largest_errors": regression_sections.build_errors_section,
    "misclassifications": categorical_sections.build_errors_section,
    "explanation": _build_explanation_section,
    "details": lambda request: build_details_section(request.model),
}
