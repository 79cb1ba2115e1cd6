"""Ordinal ridge: ridge regression on the class ranks, rounded to the nearest class."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from regstudio.base.memory import Cost
from regstudio.base.settings import Settings, declare_setting, require_above
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.regression import ridge
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton.settings import L2_RANGE
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor
from regstudio.prediction.predictors.linear import LinearPredictor


class OrdinalRidgeSettings(Settings, frozen=True):
    l2: Annotated[
        float,
        require_above(0),
        declare_setting(
            "L2 penalty",
            "Shrinks the coefficients, and gives collinear features one answer.",
            tune=L2_RANGE,
        ),
    ] = 1.0


def fit_ordinal_ridge(
    problem: Problem, settings: OrdinalRidgeSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit ridge regression to the class indices, and wrap it in a rank head."""
    classes, column_count = ObservedClasses.from_problem(problem), problem.x.shape[1]
    rank_problem = replace(
        problem, y=problem.y.astype(np.float64), class_labels=(), needs_spread=False
    )
    ridge_fit = ridge.fit_ridge(rank_problem, ridge.RidgeSettings(penalty=settings.l2))
    assert isinstance(ridge_fit.predictor, LinearPredictor)
    predictor = CategoricalLinear(
        class_count=classes.declared_count,
        observed_classes=np.arange(classes.declared_count, dtype=np.int32),
        head="rank",
        intercepts=np.array([ridge_fit.predictor.intercept]),
        weights=ridge_fit.predictor.weights[:, None],
        shared_mask=np.ones(column_count, bool),
        omitted_mask=np.zeros((column_count, 1), bool),
    )
    return Fit(
        predictor,
        notes=classes.build_notes("predicted only by rank"),
        facts={**ridge_fit.facts, "converged": "yes"},
        importance=ridge_fit.importance,
    )


def estimate_cost(shape: ProblemShape, _: OrdinalRidgeSettings) -> Cost:
    return ridge.estimate_cost(shape, ridge.RidgeSettings(bootstraps=0))


ORDINAL_RIDGE = Family(
    "ordinal_ridge",
    "Ordinal ridge",
    "Ridge regression on the ranks, rounded to a level. Instant, but it takes the levels to be "
    "evenly spaced, and gives no probabilities.",
    OrdinalRidgeSettings,
    fit_ordinal_ridge,
    estimate_cost,
)
