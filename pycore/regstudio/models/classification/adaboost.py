"""AdaBoost (SAMME; Zhu and others, 2009): each tree upweights previously misclassified rows.

A tree with weighted error e has estimator weight rate · (ln((1 − e) / e) + ln(classes − 1)).
"""

import warnings
from itertools import count
from typing import Annotated, Any

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.regression.adaboost import (
    EstimatorCount,
    LearningRate,
    build_early_stop_notes,
)
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.trees import cart
from regstudio.prediction.predictors.categorical.trees import SammeClassifier, to_float32
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.trees import MAX_DEPTH


class AdaBoostSettings(Settings, frozen=True):
    estimators: EstimatorCount = 50
    learning_rate: LearningRate = 1.0
    depth: Annotated[
        int,
        require_between(1, MAX_DEPTH),
        declare_setting(
            "Base tree depth", "1 gives stumps. Deep trees soon overfit.", tune=DefaultRange(1, 5)
        ),
    ] = 1


def fit_adaboost(problem: Problem, settings: AdaBoostSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit a SAMME ensemble of classification trees."""
    classes = ObservedClasses.from_problem(problem)
    trees, estimator_weights = _fit_boosted_trees(problem, classes, settings)
    nodes, one_hot = cart.extract_classifier_nodes(trees)[0], np.eye(len(classes.class_indices))

    def predict_staged(x: Array) -> Array:
        stages = zip(nodes.compute_outputs(x).astype(np.intp), estimator_weights, strict=True)
        return cart.predict_staged_classes(weight * one_hot[labels] for labels, weight in stages)

    return Fit(
        SammeClassifier(
            class_count=classes.declared_count,
            observed_classes=classes.class_indices,
            nodes=nodes,
            estimator_weights=estimator_weights,
        ),
        notes=[*classes.build_notes(), *build_early_stop_notes(len(trees), settings.estimators)],
        facts={"retained_trees": len(trees), "nodes": len(nodes.value), "depth": nodes.depth},
        curves=cart.build_class_curves(problem, classes, "Number of trees", predict_staged),
        importance=cart.compute_impurity_importance(trees, estimator_weights),
    )


def _fit_boosted_trees(
    problem: Problem, classes: ObservedClasses, settings: AdaBoostSettings
) -> tuple[list[Any], Array]:
    """Return the scikit-learn trees that have a positive estimator weight, and those weights."""
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    max_trees, counter, x = settings.estimators, count(), to_float32(problem.x)

    class ReportingTree(DecisionTreeClassifier):  # type: ignore[misc]
        def fit(self, x: Array, y: Array, sample_weight: Array | None = None) -> Any:
            index = next(counter)
            problem.progress.report(index / max_trees, f"Tree {index + 1} of {max_trees}")
            return super().fit(x, y, sample_weight)

    tree = ReportingTree(max_depth=settings.depth, random_state=problem.seed)
    ensemble = AdaBoostClassifier(
        tree,
        n_estimators=max_trees,
        learning_rate=settings.learning_rate,
        random_state=problem.seed,
    )
    # Boosting stops if the sample weights overflow; the retained tree count reports that.
    with cart.skip_sklearn_validation(), np.errstate(over="ignore"):
        warnings.filterwarnings("ignore", "Sample weights have reached infinite values")
        try:
            ensemble.fit(x, classes.y)
        except ValueError as error:
            if "worse than random" not in str(error):
                raise
    estimator_weights = ensemble.estimator_weights_
    if not estimator_weights[0] > 0:  # even the first tree is no better than chance
        with cart.skip_sklearn_validation():
            tree.fit(x, classes.y)
        return [tree], np.ones(1)
    retained = np.flatnonzero(estimator_weights > 0)
    return [ensemble.estimators_[index] for index in retained], estimator_weights[retained]


def estimate_cost(shape: ProblemShape, settings: AdaBoostSettings) -> Cost:
    nodes = cart.estimate_max_nodes(shape.row_count, settings.depth, 1)
    return cart.estimate_classifier_cost(
        shape, settings.estimators, nodes, shape.row_count * shape.column_count
    )


ADABOOST = Family(
    "adaboost",
    "AdaBoost",
    "Small trees, each concentrating on the rows that the last ones got wrong. Sensitive to wrong "
    "labels, and its probabilities stay close to even.",
    AdaBoostSettings,
    fit_adaboost,
    estimate_cost,
)
