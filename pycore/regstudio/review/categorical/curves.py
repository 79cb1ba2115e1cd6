"""Partial dependence of the class probabilities on one feature."""

import pandas as pd

from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.views import Block, Figure, Series, TextBlock
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.pipeline.categorical import CategoricalPipeline
from regstudio.review import dependence, perturbation_budget
from regstudio.review.categorical.probabilities import select_frequent_classes
from regstudio.review.feature_effects import (
    AXIS_SCALES,
    TYPICAL_PROFILE_CAPTION,
    describe_averaging,
    format_feature_value,
    get_curve_positions,
)
from regstudio.review.figures import round_values, to_axis_cells
from regstudio.review.scored_rows import ScoredRows


def compute_partial_dependence(
    scored: ScoredRows,
    feature: str,
    seconds: float = perturbation_budget.TIME_BUDGET_SECONDS,
    progress: Progress = NULL_PROGRESS,
) -> pd.DataFrame:
    """Return each class's mean probability, indexed by the value of `feature`.

    For a model without probabilities, return each class's fraction of the predictions.
    """
    values, predictions = dependence.predict_over_grid(scored, feature, seconds, progress)
    row_counts, means = zip(
        *((len(matrix), matrix.mean(axis=0)) for matrix in predictions), strict=True
    )
    prefix = "share" if scored.estimate.probabilities is None else "p"
    names = [f"{prefix}_{name}" for name in scored.outcomes.dataset.class_labels]
    return pd.DataFrame(list(means), pd.Index(values, name=feature), names).assign(rows=row_counts)


def build_feature_blocks(
    model: FittedModel, scored: ScoredRows | None, feature: str, progress: Progress
) -> list[Block]:
    """Return the class curves against `feature`, for typical rows if `scored` is None."""
    pipeline = model.pipeline
    assert isinstance(pipeline, CategoricalPipeline)
    input_column, names = (
        dependence.get_feature_encoder(pipeline.preprocessor, feature).input,
        pipeline.labels.names,
    )
    if scored:
        table = compute_partial_dependence(scored, feature, progress=progress)
        averaging_text = describe_averaging(scored, table)
    else:
        frame = dependence.build_typical_rows(pipeline.preprocessor, feature)
        predictions = pipeline.predict_matrix(pipeline.preprocessor.transform(frame))
        table, averaging_text = (
            pd.DataFrame(predictions, pd.Index(frame[feature])),
            TYPICAL_PROFILE_CAPTION,
        )
    x, fractions = get_curve_positions(table, input_column), table.to_numpy()[:, : len(names)]
    measure = "Probability" if pipeline.predictor.has_probabilities else "Share of predictions"
    series = tuple(
        Series(
            names[code],
            "bars" if input_column.kind == "category" or len(x) == 1 else "line",
            to_axis_cells(x, AXIS_SCALES[input_column.kind]),
            round_values(100 * fractions[:, code]),
        )
        for code in select_frequent_classes(fractions.max(axis=0))
    )
    figure = Figure(
        f"{measure} against {feature}",
        feature,
        f"{measure} (%)",
        series,
        f"{averaging_text}. It shows what the model does, not what causes what.",
        AXIS_SCALES[input_column.kind],
    )
    top_class = (fractions.max(axis=0) - fractions.min(axis=0)).argmax()
    low, high = (
        f"{fractions[index, top_class]:.0%} at {format_feature_value(x[index], input_column)}"
        for index in (fractions[:, top_class].argmin(), fractions[:, top_class].argmax())
    )
    summary = (
        f"“{feature}” moves the {measure.lower()} of “{names[top_class]}” from {low} to {high}"
    )
    if fractions[:, top_class].max() - fractions[:, top_class].min() < 0.005:
        summary = f"the prediction hardly changes with “{feature}”"
    return [TextBlock(f"{averaging_text}, {summary}."), figure]
