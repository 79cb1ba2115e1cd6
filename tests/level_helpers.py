"""Helpers that fit an ordinal or classification family directly on arrays."""

import numpy as np

from regstudio.base.settings import parse_settings
from regstudio.models.family import Problem
from regstudio.prediction.package.parts import from_parts, to_parts
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


def fit_categorical_model(family, x, y, problem=None, **settings):
    """Fit `family` to `x` and `y`. `problem` has additional fields of `Problem`."""
    fields = {
        "terms": [f"x{column}" for column in range(x.shape[1])],
        "class_labels": [f"L{code}" for code in range(y.max() + 1)],
        **(problem or {}),
    }
    x = x.copy()
    x.flags.writeable = False
    return family.fit_within_limits(
        Problem(x, y.astype(np.int32), **fields), parse_settings(family.settings, settings)
    )


def make_ordinal_data(rows=300, columns=4, class_count=4, seed=0):
    """Return `x` and balanced classes, binned from a linear latent variable with logistic noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    latent = 1.5 * x[:, 0] - x[:, 1] + rng.logistic(size=rows)
    return x, np.searchsorted(np.quantile(latent, np.arange(1, class_count) / class_count), latent)


def round_trip_predictor(fit):
    """Return `fit.predictor` after serialization and deserialization."""
    return from_parts("model", to_parts("model", fit.predictor), SingleCategoricalPredictor)
