"""The plan of a hyperparameter search, computed before any fit."""

from collections.abc import Callable
from dataclasses import dataclass

from regstudio.base.formatting import format_list
from regstudio.base.memory import require_memory
from regstudio.base.notes import Note
from regstudio.base.settings import get_setting_fields
from regstudio.models.family import ProblemShape
from regstudio.training.calibration import DEFAULT_FOLD_COUNT
from regstudio.training.dataset import SplitDataset
from regstudio.training.recipe import Recipe
from regstudio.training.tuning.space import (
    Candidate,
    SearchAxis,
    build_search_axes,
    generate_candidates,
)


@dataclass(frozen=True)
class SearchPlan:
    """The axes, candidates and ranking method of a search."""

    axes: list[SearchAxis]  # only the searched axes
    candidates: list[Candidate]
    fold_count: int  # 0 if validation rows rank the candidates
    memory_bytes: float  # size of the fold matrices, which all candidates share
    notes: list[Note]


def plan_search(
    dataset: SplitDataset,
    recipe: Recipe,
    shape: ProblemShape,
    get_target_scale: Callable[[], float],
) -> SearchPlan:
    """Return the search plan for `recipe`. Raise StudioError if the folds exceed memory."""
    axes = [axis for axis in build_search_axes(recipe, get_target_scale) if axis.used]
    candidates, notes = generate_candidates(recipe, axes), _build_override_notes(recipe, axes)
    fold_count = 0
    if dataset.split.folds:
        fold_count = len(dataset.split.folds["validation"])
        if recipe.search.rank_by == "cross_validation" and recipe.evaluation.folds:
            text = f"The {fold_count} folds of the validation scores rank the candidates."
            notes.append(Note(text, advice="To rank by the folds that you set, fix the split."))
    elif recipe.search.rank_by == "cross_validation" or "validation" not in dataset.parts:
        fold_count = recipe.evaluation.folds or DEFAULT_FOLD_COUNT
        if recipe.search.rank_by == "validation":
            text = "There are no validation rows, so cross-validation ranks the candidates."
            notes.append(Note(text))
    row_count = shape.row_count + len(dataset.parts.get("validation", ()))
    memory_bytes = 8.0 * fold_count * row_count * shape.column_count
    require_memory(memory_bytes, "Ranking by cross-validation", "Rank on validation rows instead.")
    return SearchPlan(axes, candidates, fold_count, memory_bytes, notes)


def _build_override_notes(recipe: Recipe, axes: list[SearchAxis]) -> list[Note]:
    """Return a note if the search overrides settings that have non-default values."""
    searched_names = {axis.key.partition(".")[0] for axis in axes}
    overridden = [
        field.name
        for field in get_setting_fields(type(recipe.settings))
        if field.name in searched_names and getattr(recipe.settings, field.name) != field.default
    ]
    text = f"The search replaces the value given for {format_list(overridden)}."
    advice = "To keep a value, give ranges for the others alone."
    return [Note(text, advice=advice)] if overridden else []
