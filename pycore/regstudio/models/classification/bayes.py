"""Naive Bayes: the features are assumed to be conditionally independent given the class.

Gaussian: each feature is normal. Multinomial: features are counts with per-class frequencies.
"""

from functools import partial
from typing import Annotated

import numpy as np

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix
from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    require_above,
    require_between,
)
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton.solver import compute_linear_importance
from regstudio.prediction.predictors.categorical.bayes import GaussianNaiveBayes
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

# Replaces 0, because a saved model cannot store log(0) = -inf.
_MIN_POSITIVE_VALUE = 1e-300
NON_NEGATIVE_OPTIONS = {
    "scaling": "min_max",
    "scale_min": 0.0,
    "scale_max": 1.0,
    "text_idf": "smooth",
}
SMOOTHING = partial(
    declare_setting,
    "Variance smoothing",
    "This share of the largest variance is added to every variance. Raise it if the model is "
    "too sure of itself.",
    tune=DefaultRange(1e-9, 1, is_log=True),
)


class GaussianSettings(Settings, frozen=True):
    smoothing: Annotated[float, require_above(0, 1000), SMOOTHING()] = 1e-9


class MultinomialSettings(Settings, frozen=True):
    alpha: Annotated[
        float,
        require_between(0, 1e12),
        declare_setting(
            "Count smoothing (alpha)",
            "Added to every count. With 0, a term that a class never had rules the class out.",
            tune=DefaultRange(0.01, 10, is_log=True),
        ),
    ] = 1.0


def fit_gaussian(problem: Problem, settings: GaussianSettings) -> Fit[SingleCategoricalPredictor]:
    """Fit the class priors, and a mean and variance per class and non-constant column."""
    from sklearn.naive_bayes import GaussianNB

    classes = ObservedClasses.from_problem(problem)
    problem.progress.report(0, "Describing each class")
    estimator = GaussianNB(var_smoothing=settings.smoothing).fit(problem.x, classes.y)
    # Drop constant columns: they are uninformative, and their tiny variance would dominate.
    columns = np.flatnonzero(np.ptp(problem.x, axis=0)).astype(np.int32)
    model = GaussianNaiveBayes(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        columns=columns,
        priors=estimator.class_prior_,
        means=estimator.theta_[:, columns],
        deviations=np.sqrt(np.maximum(estimator.var_[:, columns], _MIN_POSITIVE_VALUE)),
    )
    parameter_count = 2 * model.means.size + len(classes.class_indices) - 1
    return Fit(model, notes=classes.build_notes(), facts={"parameters": parameter_count})


def fit_multinomial(
    problem: Problem, settings: MultinomialSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit multinomial naive Bayes, expressed as a softmax model relative to the first class."""
    from sklearn.naive_bayes import MultinomialNB

    classes, column_count = ObservedClasses.from_problem(problem), problem.x.shape[1]
    _require_non_negative(problem)
    problem.progress.report(0, "Counting in each class")
    estimator = MultinomialNB(alpha=max(settings.alpha, _MIN_POSITIVE_VALUE)).fit(
        problem.x, classes.y
    )
    log_priors, log_frequencies = estimator.class_log_prior_, estimator.feature_log_prob_
    predictor = CategoricalLinear(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        head="softmax",
        intercepts=log_priors[1:] - log_priors[0],
        weights=(log_frequencies[1:] - log_frequencies[0]).T,
        shared_mask=np.zeros(column_count, bool),
        omitted_mask=np.zeros((column_count, len(log_priors) - 1), bool),
    )
    return Fit(
        predictor,
        notes=classes.build_notes(),
        facts={"parameters": log_frequencies.size - 1},
        importance=compute_linear_importance(problem, predictor),
    )


def _require_non_negative(problem: Problem) -> None:
    """Raise StudioError if any column of `problem.x` has a negative value."""
    minima = zip(problem.source_columns or problem.terms, problem.x.min(axis=0), strict=True)
    if negative_columns := dict.fromkeys(source for source, minimum in minima if minimum < 0):
        raise StudioError(
            "Multinomial naive Bayes cannot use negative values, and after preprocessing there "
            f"are some in {format_quoted_list(negative_columns)}. Scale from 0 to 1, and weight "
            "words by smooth IDF.",
            Fix("Use non-negative preprocessing", NON_NEGATIVE_OPTIONS),
            option="scaling",
        )


def estimate_cost(shape: ProblemShape, _: Settings) -> Cost:
    row_count, column_count = shape
    return Cost(
        row_count * (16 * column_count + 24 * shape.class_count + 64)
        + 48 * shape.class_count * column_count,
        row_count * (column_count + 5) * (shape.class_count + 20) / 1e9 + 0.005,
    )


GAUSSIAN_NB = Family(
    "gaussian_nb",
    "Gaussian naive Bayes",
    "A bell curve for each feature in each class. Instant, and steady with few rows; too sure of "
    "itself where features are correlated.",
    GaussianSettings,
    fit_gaussian,
    estimate_cost,
)
MULTINOMIAL_NB = Family(
    "multinomial_nb",
    "Multinomial naive Bayes",
    "For counts and text: learns how often each term occurs in each class. It cannot use "
    "negative values.",
    MultinomialSettings,
    fit_multinomial,
    estimate_cost,
    requires_non_negative=True,
)
