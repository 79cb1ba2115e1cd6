"""Adjacent categories: ln P(y = k + 1) / P(y = k) = aₖ + x · β, with one β for every step."""

import numpy as np

from regstudio.base.memory import Cost
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton import losses, solver
from regstudio.models.solvers.newton.objective import LinearModelSpec
from regstudio.models.solvers.newton.settings import NewtonSettings
from regstudio.models.solvers.newton.solver import build_linear_fit
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


def fit_adjacent_category(
    problem: Problem, settings: NewtonSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit the adjacent-category logit model by L2-penalised maximum likelihood."""
    classes = ObservedClasses.from_problem(problem)
    gaps, free_mask = np.diff(classes.class_indices), np.zeros(problem.x.shape[1], bool)
    intercepts = np.diff(np.log(classes.row_counts)) / gaps
    model = LinearModelSpec(
        "adjacent", losses.build_adjacent_category_loss(classes.y, gaps), intercepts, free_mask
    )
    result = solver.solve_linear_model(problem.x, classes, model, settings, problem.progress)
    return build_linear_fit(problem, classes, result, settings.l2)


def estimate_cost(shape: ProblemShape, settings: NewtonSettings) -> Cost:
    return solver.estimate_newton_cost(shape, settings, has_dense_hessian=True)


ADJACENT_CATEGORY = Family(
    "adjacent_category",
    "Adjacent category",
    "Compares each level with the next. A coefficient is the effect on the odds of one level "
    "higher, the same at every step.",
    NewtonSettings,
    fit_adjacent_category,
    estimate_cost,
)
