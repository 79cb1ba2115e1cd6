"""Fitting of cross-validation folds, which may lack a rare class of the full data."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from regstudio.base.settings import Settings
from regstudio.models.family import Family, Fit, LabeledData, Problem


def fit_fold(family: Family[Any, Any], problem: Problem, settings: Settings) -> Fit[Any]:
    """Fit one fold, with a predictor over all declared classes.

    Classes without training rows are removed before fitting, since the family may reject them.
    """
    if not problem.class_labels or len(observed := np.unique(problem.y)) == len(
        problem.class_labels
    ):
        return family.fit_within_limits(problem, settings)

    def select_observed_classes(data: LabeledData) -> LabeledData:
        is_observed = np.isin(data.y, observed)
        return LabeledData(
            data.x[is_observed], observed.searchsorted(data.y[is_observed]).astype(np.int32)
        )

    validation = problem.validation and select_observed_classes(problem.validation)
    reduced_problem = replace(
        problem,
        y=observed.searchsorted(problem.y).astype(np.int32),
        class_labels=[problem.class_labels[index] for index in observed],
        validation=validation if validation and len(validation.y) else None,
    )
    fit = family.fit_within_limits(reduced_problem, settings)
    predictor = structs.replace(
        fit.predictor,
        class_count=len(problem.class_labels),
        observed_classes=observed[fit.predictor.observed_classes],
    )
    return replace(fit, predictor=predictor)
