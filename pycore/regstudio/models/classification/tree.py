"""A classification tree: each split "feature ≤ threshold" maximises the impurity decrease.

A leaf's probabilities are the class fractions of its training rows.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.trees import cart
from regstudio.models.solvers.trees.cart import (
    MinLeafSize,
    SplitCriterion,
    declare_criterion,
    declare_max_depth,
    declare_min_split,
)
from regstudio.prediction.predictors.categorical.trees import to_float32
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.trees import MAX_DEPTH


class TreeSettings(Settings, frozen=True):
    depth: Annotated[int, require_between(1, MAX_DEPTH), declare_max_depth()] = 10
    min_split: Annotated[int, require_between(2, 100_000), declare_min_split()] = 2
    min_leaf: MinLeafSize = 1
    min_impurity_decrease: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "Minimum impurity decrease",
            "A split must remove this much, weighted by its share of the rows. More prunes harder.",
            expert=True,
        ),
    ] = 0.0
    criterion: Annotated[SplitCriterion, declare_criterion()] = "gini"


def fit_tree(problem: Problem, settings: TreeSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit a classification tree with scikit-learn, and convert it to a predictor."""
    from sklearn.tree import DecisionTreeClassifier

    classes = ObservedClasses.from_problem(problem)
    problem.progress.report(0, "Growing the tree")
    estimator = DecisionTreeClassifier(
        random_state=problem.seed,
        criterion=settings.criterion,
        max_depth=settings.depth,
        min_samples_split=settings.min_split,
        min_samples_leaf=settings.min_leaf,
        min_impurity_decrease=settings.min_impurity_decrease,
    )
    with cart.skip_sklearn_validation():
        estimator.fit(to_float32(problem.x), classes.y)
    model = cart.build_tree_classifier(classes, [estimator])
    nodes = model.nodes

    def predict_by_depth(x: Array) -> Array:
        return nodes.value[np.vstack(list(nodes.traverse_trees(x)))].astype(np.intp)

    return Fit(
        model,
        notes=classes.build_notes(),
        facts={
            "leaves": int(estimator.get_n_leaves()),
            "nodes": len(nodes.value),
            "depth": nodes.depth,
        },
        curves=cart.build_class_curves(problem, classes, "Depth", predict_by_depth, first_step=0),
        importance=cart.compute_impurity_importance([estimator]),
    )


def estimate_cost(shape: ProblemShape, settings: TreeSettings) -> Cost:
    node_count = cart.estimate_max_nodes(shape.row_count, settings.depth, settings.min_leaf)
    return cart.estimate_classifier_cost(shape, 1, node_count, shape.row_count * shape.column_count)


TREE = Family(
    "tree",
    "Decision tree",
    "A set of if-then rules that a person can read. Follows thresholds and interactions; its "
    "probabilities are rough.",
    TreeSettings,
    fit_tree,
    estimate_cost,
)
