"""A random forest: the mean class fractions of trees fitted on bootstrap samples."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    require_above,
    require_between,
)
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.regression.forest import check_node_limit
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.trees import cart
from regstudio.models.solvers.trees.cart import declare_max_depth, declare_min_split
from regstudio.prediction.predictors.categorical.trees import to_float32
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.trees import MAX_DEPTH

TREES = partial(
    declare_setting, "Number of trees", "More are steadier, and slower.", tune=DefaultRange(30, 200)
)
ROW_FRACTION = partial(
    declare_setting,
    "Row sampling fraction",
    "Rows drawn for each tree. Fewer make the trees differ more.",
    expert=True,
)
FEATURE_FRACTION = partial(
    declare_setting,
    "Feature fraction",
    "The share of the features that compete for each split. 0 means their square root.",
    tune=DefaultRange(0.1, 1),
    expert=True,
)


class ForestSettings(Settings, frozen=True):
    trees: Annotated[int, require_between(1, 2000), TREES()] = 100
    depth: Annotated[int, require_between(1, MAX_DEPTH), declare_max_depth()] = 10
    min_split: Annotated[int, require_between(2, 100_000), declare_min_split()] = 2
    row_fraction: Annotated[float, require_above(0, 1), ROW_FRACTION()] = 0.7
    feature_fraction: Annotated[float, require_between(0, 1), FEATURE_FRACTION()] = 0.0

    def count_split_features(self, column_count: int) -> int:
        """Return the feature count per split: √column_count if `feature_fraction` is 0."""
        return max(1, int(self.feature_fraction * column_count or column_count**0.5))


def fit_forest(problem: Problem, settings: ForestSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit a random forest classifier."""
    classes, tree_count = ObservedClasses.from_problem(problem), settings.trees
    with cart.skip_sklearn_validation():
        trees = list(_grow_trees(problem, classes, settings))
    model = cart.build_tree_classifier(classes, trees)

    def predict_staged(x: Array) -> Array:
        return cart.predict_staged_classes(
            model.class_fractions[leaves] for leaves in model.nodes.find_leaves(x)
        )

    return Fit(
        model,
        notes=classes.build_notes(),
        facts={
            "trees": tree_count,
            "nodes": len(model.class_fractions),
            "depth": model.nodes.depth,
        },
        curves=cart.build_class_curves(problem, classes, "Number of trees", predict_staged),
        importance=cart.compute_impurity_importance(trees),
    )


def _grow_trees(
    problem: Problem, classes: ObservedClasses, settings: ForestSettings
) -> Iterator[Any]:
    """Yield the same trees as scikit-learn's forest, which is twice as slow for small trees."""
    from sklearn.tree import DecisionTreeClassifier

    x, tree_count = np.asfortranarray(to_float32(problem.x)), settings.trees
    sample_size, rng = (
        max(1, int(settings.row_fraction * len(x))),
        np.random.RandomState(problem.seed),
    )
    for index, seed in enumerate(rng.randint(2**31 - 1, size=tree_count)):
        problem.progress.report(index / tree_count, f"Tree {index + 1} of {tree_count}")
        rng.seed(seed)
        draw_counts = np.bincount(rng.randint(0, len(x), sample_size, np.int32), minlength=len(x))
        rng.seed(seed)
        tree = DecisionTreeClassifier(
            max_depth=settings.depth,
            min_samples_split=settings.min_split,
            max_features=settings.count_split_features(x.shape[1]),
            random_state=rng,
        )
        yield tree.fit(x, classes.y, draw_counts.astype(np.float64), check_input=False)


def estimate_cost(shape: ProblemShape, settings: ForestSettings, forest_count: int = 1) -> Cost:
    """Estimate the cost of `forest_count` forests. Raise StudioError above the node limit."""
    distinct_row_count = shape.row_count * (1 - np.exp(-settings.row_fraction))
    node_count = cart.estimate_max_nodes(distinct_row_count, settings.depth, 1)
    check_node_limit(forest_count * node_count, settings.trees)
    cell_count = distinct_row_count * settings.count_split_features(shape.column_count)
    return cart.estimate_classifier_cost(
        shape, forest_count * settings.trees, node_count, cell_count
    )


FOREST = Family(
    "forest",
    "Random forest",
    "The average of many different trees. Follows curves and interactions with little tuning.",
    ForestSettings,
    fit_forest,
    estimate_cost,
)
