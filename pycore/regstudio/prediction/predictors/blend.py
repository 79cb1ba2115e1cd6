"""A weighted sum of predictors, with a separate model for its spread."""

from collections.abc import Sequence

import numpy as np

from regstudio.base.arrays import (
    Array,
    FittedStruct,
    check_float_array,
    check_index_array,
    check_invariant,
)
from regstudio.prediction.predictors.base import Estimate, Predictor
from regstudio.prediction.predictors.single_predictors import SinglePredictor
from regstudio.prediction.preprocessing.target import TargetTransform


class AsinhTransform(FittedStruct, frozen=True, rename={"scale": "unit"}):
    """A transform that compresses the long tails of skewed features.

    Each of `columns` becomes factor · asinh((x − origin) / scale), logarithmic for large x.
    """

    columns: Array
    origin: Array
    scale: Array
    factor: Array

    def __post_init__(self) -> None:
        for values in (self.origin, self.scale, self.factor):
            check_float_array(values, len(self.columns))
        check_invariant((self.scale > 0).all(), "scale > 0")

    def check_width(self, width: int) -> None:
        check_index_array(self.columns, None, width)

    def transform(self, x: Array) -> Array:
        transformed = x.copy()
        z = (x[:, self.columns] - self.origin) / self.scale
        # Limit the slope below the training range, because it can be steep at the origin.
        damped_z = np.minimum(z, 0) * np.minimum(self.scale, 1)
        transformed[:, self.columns] = self.factor * np.arcsinh(np.maximum(z, damped_z))
        return transformed


MAX_BLEND_MEMBERS = 20
# Standardized scale features are clipped here, so an outlier gets a wide but bounded interval.
SCALE_FEATURE_LIMIT = 2.5


class BlendComponent(
    FittedStruct,
    frozen=True,
    rename={
        "target_transform": "transform",
        "input_transform": "warp",
        "max_prediction": "ceiling",
    },
):
    """A predictor in a blend, with its input and target transforms."""

    predictor: SinglePredictor
    target_transform: TargetTransform
    input_transform: AsinhTransform | None
    # Inverting a log transform can amplify a linear model's error without bound.
    max_prediction: float | None

    def predict(self, x: Array) -> Array:
        point = self.target_transform.inverse_transform(
            self.predictor.predict(self.input_transform.transform(x) if self.input_transform else x)
        )
        return point if self.max_prediction is None else np.minimum(point, self.max_prediction)


class ScaleFeatures(
    FittedStruct,
    frozen=True,
    rename={
        "prediction_quantiles": "levels",
        "disagreement_quantiles": "discords",
        "center": "centre",
        "scale": "unit",
    },
):
    """The features that predict a row's error scale: prediction, disagreement and inputs.

    The first two enter as ranks within `prediction_quantiles` and `disagreement_quantiles`.
    """

    prediction_quantiles: Array
    disagreement_quantiles: Array
    center: Array
    scale: Array

    def __post_init__(self) -> None:
        check_float_array(self.prediction_quantiles, None)
        check_float_array(self.disagreement_quantiles, len(self.prediction_quantiles))
        check_float_array(self.center, None)
        check_float_array(self.scale, len(self.center))
        check_invariant(
            len(self.prediction_quantiles) and (self.scale > 0).all(), "quantiles and scale > 0"
        )

    @property
    def feature_count(self) -> int:
        return 2 * (2 + len(self.center))

    def build_matrix(self, x: Array, point: Array, disagreement: Array) -> Array:
        """Return the standardized, clipped features, followed by their absolute values."""
        scores = np.linspace(
            -SCALE_FEATURE_LIMIT, SCALE_FEATURE_LIMIT, len(self.prediction_quantiles)
        )
        ranks = (
            np.interp(point, self.prediction_quantiles, scores),
            np.interp(disagreement, self.disagreement_quantiles, scores),
        )
        signed = np.column_stack([*ranks, (x - self.center) / self.scale])
        signed = signed.clip(-SCALE_FEATURE_LIMIT, SCALE_FEATURE_LIMIT)
        return np.hstack([signed, abs(signed)])


class ScaleModel(
    FittedStruct,
    frozen=True,
    rename={
        "features": "clues",
        "coefficients": "slopes",
        "lower_scale": "below",
        "upper_scale": "above",
    },
):
    """A model in which log(spread) is linear in `features`."""

    features: ScaleFeatures
    coefficients: Array
    lower_scale: float
    upper_scale: float

    def __post_init__(self) -> None:
        check_float_array(self.coefficients, self.features.feature_count)
        check_invariant(
            min(self.lower_scale, self.upper_scale) >= 0, "lower_scale, upper_scale >= 0"
        )


class Blend(
    Predictor, frozen=True, tag="blend", rename={"components": "parts", "scale_model": "spread"}
):
    """A weighted sum of `components`, with spreads from `scale_model`."""

    components: tuple[BlendComponent, ...]
    weights: Array
    scale_model: ScaleModel | None  # None if fitted for point predictions only

    def __post_init__(self) -> None:
        check_invariant(
            0 < len(self.components) <= MAX_BLEND_MEMBERS, f"1 to {MAX_BLEND_MEMBERS} components"
        )
        check_float_array(self.weights, len(self.components))
        check_invariant((self.weights > 0).all(), "weights above 0")

    @property
    def has_training_rows(self) -> bool:  # type: ignore[override]
        return any(component.predictor.has_training_rows for component in self.components)

    def check_width(self, width: int) -> None:
        for component in self.components:
            component.predictor.check_width(width)
            if component.input_transform:
                component.input_transform.check_width(width)
        check_invariant(
            self.scale_model and len(self.scale_model.features.center) == width,
            "a scale_model with one feature per column",
        )

    def predict(self, x: Array) -> Array:
        return blend_predictions(
            [component.predict(x) for component in self.components], self.weights
        )[0]

    def compute_estimate(self, x: Array) -> Estimate:
        predictions = [component.predict(x) for component in self.components]
        point, disagreement = blend_predictions(predictions, self.weights)
        if not self.scale_model:
            return Estimate.from_symmetric_spread(point, disagreement)
        scale = np.exp(
            self.scale_model.features.build_matrix(x, point, disagreement)
            @ self.scale_model.coefficients
        )
        pairs = zip(predictions, self.components, strict=True)
        return Estimate(
            point,
            scale * self.scale_model.lower_scale,
            scale * self.scale_model.upper_scale,
            is_capped=np.any([values == each.max_prediction for values, each in pairs], axis=0),
        )


def blend_predictions(predictions: Sequence[Array], weights: Array) -> tuple[Array, Array]:
    """Return the weighted sum of `predictions` and their weighted mean absolute deviation."""
    stacked, normalized_weights = np.array(predictions), weights / weights.sum()
    return weights @ stacked, normalized_weights @ abs(stacked - normalized_weights @ stacked)
