"""Logistic regression: ln P(y = k) / P(y = first class) = aₖ + x · βₖ.

The objective is scikit-learn's with C = 1 / l2, whose penalty is symmetric in the classes.
"""

import numpy as np

from regstudio.base.memory import Cost
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton import losses, solver
from regstudio.models.solvers.newton.objective import LinearModelSpec
from regstudio.models.solvers.newton.settings import NewtonSettings
from regstudio.models.solvers.newton.solver import build_linear_fit
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


def fit_logistic(problem: Problem, settings: NewtonSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit L2-penalised multinomial logistic regression by Newton's method."""
    classes = ObservedClasses.from_problem(problem)
    model = build_multinomial_model(classes, problem.x.shape[1])
    result = solver.solve_linear_model(problem.x, classes, model, settings, problem.progress)
    return build_linear_fit(problem, classes, result, settings.l2)


def build_multinomial_model(classes: ObservedClasses, column_count: int) -> LinearModelSpec:
    """Return the softmax model's specification, with the empirical log odds as intercepts."""
    class_count = len(classes.class_indices)
    return LinearModelSpec(
        "softmax",
        losses.build_softmax_loss(classes.y),
        np.log(classes.row_counts[1:] / classes.row_counts[0]),
        np.ones(column_count, bool),
        # Penalise each class's coefficients relative to the mean over classes, not to class 0.
        penalty_coupling=np.eye(class_count - 1) - 1 / class_count if class_count > 2 else None,
    )


def estimate_cost(shape: ProblemShape, settings: NewtonSettings) -> Cost:
    return solver.estimate_newton_cost(shape, settings, shape.column_count, has_dense_hessian=True)


LOGISTIC = Family(
    "logistic",
    "Logistic regression",
    "A weighted sum of the features for each class. Quick and easy to explain, with odds ratios "
    "and sound probabilities: start here.",
    NewtonSettings,
    fit_logistic,
    estimate_cost,
)
