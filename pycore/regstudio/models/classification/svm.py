"""A support vector classifier: each pair of classes minimises ‖f‖² / 2 + C · Σ max(0, 1 ∓ f(x)).

The class with the most one-vs-one votes is predicted. Probabilities come from a logistic regression
on the decision values of holdout rows (Platt, 1999).
"""

from typing import Annotated

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost, iter_chunks
from regstudio.base.notes import Fix
from regstudio.base.progress import NULL_PROGRESS
from regstudio.base.settings import DefaultRange, declare_setting, require_above, require_between
from regstudio.models.classification import logistic
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.regression import svm
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton import solver
from regstudio.models.solvers.newton.settings import NewtonSettings
from regstudio.models.solvers.trees.cart import skip_sklearn_validation
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.svm import (
    KernelOneVsOne,
    LinearOneVsOne,
    compute_pairwise_sums,
)
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

PLATT_FOLD_COUNT = 3


class SvmSettings(svm.KernelSettings, frozen=True):
    c: Annotated[
        float,
        require_above(0, 1e12),
        declare_setting(
            "Error penalty (C)",
            "Higher follows the training rows more closely.",
            tune=DefaultRange(0.1, 100, is_log=True),
        ),
    ] = 1.0
    probabilities: Annotated[
        bool,
        declare_setting(
            "Probabilities",
            f"They take {PLATT_FOLD_COUNT} more fits. Near a boundary, the likeliest class may not "
            "be the predicted one.",
        ),
    ] = True
    tolerance: Annotated[
        float,
        require_between(1e-9, 1),
        declare_setting("Solver tolerance", "Smaller is more precise, and slower.", expert=True),
    ] = 0.001


def fit_svm(problem: Problem, settings: SvmSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit a one-vs-one SVM, with Platt scaling if `settings.probabilities` is set."""
    classes, all_rows = ObservedClasses.from_problem(problem), np.ones(len(problem.y), bool)
    problem.progress.report(0, "Finding the support vectors")
    model, support_count, converged = _fit_one_vs_one(problem, classes, settings, all_rows)
    if settings.probabilities:
        model = replace(
            model, probability_model=_fit_platt_scaling(problem, classes, settings, model)
        )
    importance = None
    if isinstance(model, LinearOneVsOne):
        importance = least_squares.compute_weight_importance(
            problem.x.std(axis=0), abs(model.weights).mean(axis=1)
        )
    return Fit(
        model,
        notes=[*classes.build_notes(), *([] if converged else [svm.NOT_CONVERGED_NOTE])],
        facts={"support_vectors": support_count, "converged": "yes" if converged else "no"},
        importance=importance,
    )


def _fit_one_vs_one(
    problem: Problem, classes: ObservedClasses, settings: SvmSettings, row_mask: Array
) -> tuple[LinearOneVsOne | KernelOneVsOne, int, bool]:
    """Fit on `row_mask`; return the model, its support vector count and whether it converged."""
    from sklearn.svm import SVC

    center = problem.x.mean(axis=0)
    kernel, length_scale = settings.build_kernel_and_scale(svm.compute_total_variance(problem.x))
    x_scaled = (problem.x[row_mask] - center) / length_scale
    with skip_sklearn_validation():
        estimator = svm.fit_libsvm_estimator(
            SVC(C=settings.c, tol=settings.tolerance), kernel, x_scaled, classes.y[row_mask]
        )
    # scikit-learn negates `intercept_` and `dual_coef_` when there are only two classes.
    sign = -1 if len(classes.class_indices) == 2 else 1
    model = KernelOneVsOne(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        intercepts=sign * estimator.intercept_,
        kernel=kernel,
        center=center,
        length_scale=length_scale,
        training_rows=x_scaled[estimator.support_],
        support_counts=estimator.n_support_.astype(np.int32),
        weights=sign * estimator.dual_coef_.T,
    )
    predictor = _to_linear_predictor(model) if settings.kernel == "linear" else model
    return predictor, len(model.training_rows), not estimator.fit_status_


def _to_linear_predictor(model: KernelOneVsOne) -> LinearOneVsOne:
    """Convert a linear-kernel `model` to its primal form, which stores no training rows."""
    weights = (
        compute_pairwise_sums(model.training_rows.T, model.weights, model.support_counts)
        / model.length_scale
    )
    intercepts = model.intercepts - model.center @ weights
    return LinearOneVsOne(
        class_count=model.class_count,
        observed_classes=model.observed_classes,
        intercepts=intercepts,
        weights=weights,
    )


def _fit_platt_scaling(
    problem: Problem,
    classes: ObservedClasses,
    settings: SvmSettings,
    full_model: LinearOneVsOne | KernelOneVsOne,
) -> CategoricalLinear:
    """Fit a logistic regression on out-of-fold decision values, using stratified folds."""
    shuffled = problem.create_rng().permutation(len(classes.y))
    folds = np.empty(len(classes.y), np.intp)
    folds[shuffled[classes.y[shuffled].argsort(kind="stable")]] = (
        np.arange(len(folds)) % PLATT_FOLD_COUNT
    )
    # The only row of a class cannot be held out, so `full_model` predicts it.
    folds[classes.row_counts[classes.y] == 1] = PLATT_FOLD_COUNT
    decision_values = np.empty((len(folds), len(classes.class_indices)))
    for index in np.unique(folds):
        problem.progress.report((index + 2) / (PLATT_FOLD_COUNT + 2), "Finding the probabilities")
        model = (
            full_model
            if index == PLATT_FOLD_COUNT
            else _fit_one_vs_one(problem, classes, settings, folds != index)[0]
        )
        holdout = np.flatnonzero(folds == index)
        for chunk in iter_chunks(
            len(holdout), 24 * (problem.x.shape[1] + model.get_scratch_size())
        ):
            decision_values[holdout[chunk]] = model.compute_decision_values(
                model.compute_margins(problem.x[holdout[chunk]])
            )
    reindexed_classes = ObservedClasses(
        classes.observed_labels,
        np.arange(len(classes.class_indices), dtype=np.int32),
        classes.row_counts,
        classes.y,
    )
    spec = logistic.build_multinomial_model(reindexed_classes, decision_values.shape[1])
    return solver.solve_linear_model(
        decision_values, reindexed_classes, spec, NewtonSettings(), NULL_PROGRESS
    ).predictor


def estimate_cost(shape: ProblemShape, settings: SvmSettings) -> Cost:
    """Estimate the cost of the SVM, including Platt scaling if it is enabled."""
    base_cost = svm.estimate_cost(shape, settings, Fix("Use a random forest", {"model": "forest"}))
    pair_count = shape.class_count * (shape.class_count - 1) // 2
    memory_bytes = (
        base_cost.memory_bytes
        + 24 * shape.row_count * shape.class_count
        + 40 * pair_count * shape.column_count
    )
    if not settings.probabilities:
        return base_cost._replace(memory_bytes=memory_bytes, seconds=base_cost.seconds / 2)
    platt_cost = logistic.estimate_cost(
        ProblemShape(shape.row_count, shape.class_count, shape.class_count), NewtonSettings()
    )
    return base_cost._replace(
        memory_bytes=memory_bytes
        + 8 * shape.row_count * (shape.class_count + shape.column_count)
        + platt_cost.memory_bytes,
        seconds=1.3 * base_cost.seconds + platt_cost.seconds,
        advice="Use fewer rows or classes, or switch the probabilities off.",
    )


SVM = Family(
    "svm",
    "Support vector machine",
    "The widest margin between the classes, with smooth boundaries. Good up to a few thousand "
    "rows. Unless its kernel is linear, the saved model holds training rows.",
    SvmSettings,
    fit_svm,
    estimate_cost,
)
