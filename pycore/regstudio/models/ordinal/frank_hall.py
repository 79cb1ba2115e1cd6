"""Frank and Hall (2001): one binary classifier for each cut k predicts whether y > k.

The predicted class index is the count of positive predictions, so there are no probabilities.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np

from regstudio.base.memory import Cost
from regstudio.base.settings import (
    Settings,
    declare_setting,
    get_active_settings,
    require_above,
    require_between,
)
from regstudio.base.views import Cell
from regstudio.models.classification import bayes, forest, tree
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.trees.cart import (
    SplitCriterion,
    declare_criterion,
    declare_max_depth,
    declare_min_split,
)
from regstudio.prediction.predictors.categorical.frank_hall import FrankHallPredictor
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.trees import MAX_DEPTH

_BASE_FAMILIES: dict[str, Family[Any, Any]] = {
    "gaussian_nb": bayes.GAUSSIAN_NB,
    "tree": tree.TREE,
    "forest": forest.FOREST,
}
_WHEN_BAYES, _WHEN_TREE, _WHEN_FOREST = ({"base": (base,)} for base in _BASE_FAMILIES)
_WHEN_TREE_BASED = {"base": ("tree", "forest")}


class FrankHallSettings(Settings, frozen=True):
    base: Annotated[
        Literal["gaussian_nb", "tree", "forest"],
        declare_setting(
            "Base learner",
            "One is fitted for each cut between two levels.",
            choices={name: family.name for name, family in _BASE_FAMILIES.items()},
        ),
    ] = "forest"
    smoothing: Annotated[float, require_above(0, 1000), bayes.SMOOTHING(when=_WHEN_BAYES)] = 1e-9
    trees: Annotated[int, require_between(1, 2000), forest.TREES(when=_WHEN_FOREST)] = 100
    depth: Annotated[
        int, require_between(1, MAX_DEPTH), declare_max_depth(when=_WHEN_TREE_BASED)
    ] = 10
    min_split: Annotated[
        int, require_between(2, 100_000), declare_min_split(when=_WHEN_TREE_BASED)
    ] = 2
    criterion: Annotated[SplitCriterion, declare_criterion(when=_WHEN_TREE)] = "gini"
    row_fraction: Annotated[float, require_above(0, 1), forest.ROW_FRACTION(when=_WHEN_FOREST)] = (
        0.7
    )
    feature_fraction: Annotated[
        float, require_between(0, 1), forest.FEATURE_FRACTION(when=_WHEN_FOREST)
    ] = 0.0


def _resolve_base_learner(settings: FrankHallSettings) -> tuple[Family[Any, Any], Settings]:
    """Return the family of `settings.base` and its settings, built from the active fields."""
    values = get_active_settings(settings)
    family = _BASE_FAMILIES[values.pop("base")]
    return family, family.settings(**values)


def fit_frank_hall(
    problem: Problem, settings: FrankHallSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit one base learner for each cut between the observed classes."""
    classes, (family, base_settings) = (
        ObservedClasses.from_problem(problem),
        _resolve_base_learner(settings),
    )
    cut_count, fits = len(classes.class_indices) - 1, []
    for cut in range(cut_count):
        binary_problem = replace(
            problem,
            y=(classes.y > cut).astype(np.int32),
            class_labels=("no", "yes"),
            validation=None,
            needs_curves=False,
            progress=problem.progress.part(
                cut / cut_count, (cut + 1) / cut_count, f"Cut {cut + 1}"
            ),
        )
        fits.append(family.fit(binary_problem, base_settings))
    facts: dict[str, Cell] = {"base_learner": family.name, "models": cut_count}
    for key in ("trees", "nodes"):
        if key in fits[0].facts:
            facts[key] = sum(int(fit.facts[key] or 0) for fit in fits)
    importances = [fit.importance for fit in fits if fit.importance]
    mean_importance = np.sum([importance.values for importance in importances], axis=0) / cut_count
    return Fit(
        FrankHallPredictor(
            class_count=classes.declared_count,
            observed_classes=classes.class_indices,
            binary_classifiers=tuple(fit.predictor for fit in fits),
        ),
        notes=classes.build_notes(),
        facts=facts,
        importance=importances[0]._replace(values=mean_importance) if importances else None,
    )


def estimate_cost(shape: ProblemShape, settings: FrankHallSettings) -> Cost:
    """Estimate the cost of fitting and storing one base learner per cut."""
    (family, base_settings), cut_count = (
        _resolve_base_learner(settings),
        max(shape.class_count - 1, 1),
    )
    binary_shape = ProblemShape(shape.row_count, shape.column_count, 2)
    if isinstance(base_settings, forest.ForestSettings):
        return forest.estimate_cost(binary_shape, base_settings, forest_count=cut_count)
    base_cost = family.estimate_cost(binary_shape, base_settings)
    model_bytes = 100 * (shape.column_count + min(shape.row_count, 2**settings.depth))
    return base_cost._replace(
        memory_bytes=base_cost.memory_bytes + cut_count * model_bytes,
        seconds=cut_count * base_cost.seconds,
    )


FRANK_HALL = Family(
    "frank_hall",
    "Frank and Hall",
    "Asks a classifier at each cut whether the level is higher, and counts the answers. With "
    "trees it follows curves and interactions. It gives no probabilities.",
    FrankHallSettings,
    fit_frank_hall,
    estimate_cost,
)
