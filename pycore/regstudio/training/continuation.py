"""The dataset for continued training, whose scores must come from rows that no ancestor learnt."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.notes import Fix, Note
from regstudio.data.table import Table
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.options.split import FIXED_SPLIT
from regstudio.prediction.row_sketch import estimate_learnt_rows
from regstudio.prediction.score_text import is_cross_validated
from regstudio.training import warm_start
from regstudio.training.dataset import PartFiles, SplitDataset, build_training_dataset
from regstudio.training.recipe import Recipe


def set_up_warm_start(
    parent: FittedModel, table: Table, options: Mapping[str, Any], part_files: PartFiles
) -> tuple[SplitDataset, Recipe]:
    """Return the dataset and the recipe for continuing the training of `parent` on `table`.

    The parts are fixed, as folds could not be repeated later without `parent`. But if `parent` has
    learnt their rows, each fold instead repeats the whole training on its own rows.
    """
    recipe = warm_start.build_warm_start_recipe(parent, options, table)
    is_same_table = warm_start.was_trained_on(parent, table.fingerprint)
    fixed_recipe = _replace_split(recipe, recipe.setup.splitting.split or FIXED_SPLIT)
    dataset = build_training_dataset(table, fixed_recipe.setup, part_files)
    if is_same_table:
        warm_start.require_same_parts(parent, dataset.sources)
    holdouts = [rows for part, rows in dataset.parts.items() if part != "train"]
    holdout_count = _count_learnt_rows(parent, dataset, holdouts)
    has_learnt_rows = is_same_table or _count_learnt_rows(
        parent, dataset, [*dataset.parts.values()]
    )
    if is_same_table:  # the parent's own split still holds, unless it was fitted on every row
        is_own_table = parent.record.sources["data"].fingerprint == table.fingerprint
        needs_folds = holdout_count or (is_own_table and is_cross_validated(parent.record))
    else:
        needs_folds = has_learnt_rows and not options.get("split")

    text = f"Trained on from {parent.record.name} ({parent.id})."
    if needs_folds and not part_files:
        recipe = _replace_split(recipe, None)
        dataset = build_training_dataset(table, recipe.setup)
        note = Note(
            f"{text} That has learnt rows of this table, so the scores and bounds come from folds "
            "that each repeat its training too."
        )
    elif holdout_count:
        recipe = fixed_recipe
        note = Note(
            f"{text} That has learnt about {holdout_count:,} of the held-out rows.",
            "critical",
            "The scores and bounds are too good. Hold out rows that are new to it.",
            () if part_files else (Fix("Cross-validate instead", {"split": None}),),
        )
    elif has_learnt_rows:
        recipe = fixed_recipe
        note = Note(f"{text} That had seen this table, so the validation rows calibrate.")
    else:
        recipe, advice = (
            fixed_recipe,
            "Scores and intervals hold only if these rows were new to it.",
        )
        note = Note(text, advice="" if parent.record.row_sketch else advice)
    return replace(
        dataset,
        parent_model=parent,
        is_parent_training_data=bool(has_learnt_rows),
        notes=(note, *dataset.notes),
    ), recipe


def _replace_split(recipe: Recipe, split: tuple[float, ...] | None) -> Recipe:
    splitting = msgspec.structs.replace(recipe.setup.splitting, split=split)
    return replace(recipe, setup=replace(recipe.setup, splitting=splitting))


def _count_learnt_rows(parent: FittedModel, dataset: SplitDataset, parts: list[Array]) -> int:
    """Estimate how many of the rows in `parts` were learnt by `parent` or by its ancestors."""
    if not ((sketch := parent.record.row_sketch) and parts):
        return 0
    rows = np.concatenate(parts)
    target = dataset.frame[parent.record.target].take(rows)
    return estimate_learnt_rows(sketch, dataset.get_inputs(rows), target)
