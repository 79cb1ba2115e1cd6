"""Explanations read from the fitted model: native importance, equation, coefficients and rules."""

from msgspec.structs import replace

from regstudio.base.views import Block, Figure, TableView, TextBlock
from regstudio.prediction.coefficients import get_coefficient_caption
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.linear import GlmPredictor, LinearPredictor
from regstudio.review.equation import format_equation
from regstudio.review.figures import build_table_view, round_values
from regstudio.review.importance import MAX_BARS
from regstudio.review.rules import format_rules, get_single_tree

_MAX_TERMS = 100
_MAX_TREE_DEPTH = 6
_COLUMN_LABELS = {
    "estimate": "Coefficient",
    "standard_error": "Standard error",
    "statistic": "Statistic",
    "p_value": "p-value",
    "odds_ratio": "Odds ratio",
    "bottom_to_top_effect": "Bottom to top",
    "spread": "Spread",
}


def plot_native_importance(model: FittedModel) -> list[Figure]:
    """Return the importance figure in the record, if any, limited to `MAX_BARS` bars."""
    if not (figure := model.record.importance):
        return []
    series = tuple(
        replace(s, x=s.x[:MAX_BARS], y=round_values(s.y[:MAX_BARS])) for s in figure.series
    )
    caption = (
        "A longer bar is a feature that the fit made more use of. It comes from the training rows, "
        "so a feature can rank high without helping on new ones."
    )
    return [replace(figure, series=series, caption=caption)]


def describe_model_structure(model: FittedModel) -> list[Block]:
    """Return a tree's rules, or a linear model's equation and coefficients; otherwise []."""
    pipeline, predictor = model.pipeline, model.pipeline.predictor
    if get_single_tree(pipeline):
        return [
            TextBlock(
                format_rules(pipeline, model.record.target, _MAX_TREE_DEPTH),
                "The rules",
                verbatim=True,
            )
        ]
    if isinstance(predictor, CategoricalLinear):
        return [_tabulate_class_coefficients(model, predictor)]
    if isinstance(pipeline, RegressionPipeline) and isinstance(predictor, LinearPredictor):
        text = format_equation(pipeline, model.record.target, _MAX_TERMS)
        return [
            TextBlock(text, "The equation", verbatim=True),
            _tabulate_coefficients(model, predictor),
        ]
    return []


def _tabulate_class_coefficients(model: FittedModel, predictor: CategoricalLinear) -> TableView:
    """Tabulate the first `_MAX_TERMS` coefficients of a linear classifier."""
    table, caption = model.coefficients(), get_coefficient_caption(predictor)
    if len(table) > _MAX_TERMS:
        caption += f" These are the first {_MAX_TERMS} of {len(table):,}."
    return build_table_view(
        "Coefficients",
        table[:_MAX_TERMS].rename(columns=_COLUMN_LABELS).rename_axis("Term"),
        caption,
    )


def _tabulate_coefficients(model: FittedModel, predictor: LinearPredictor) -> TableView:
    """Tabulate the intercept and the `_MAX_TERMS` terms with the largest absolute weights."""
    table = model.coefficients()
    strongest = (-abs(predictor.weights)).argsort(kind="stable")[:_MAX_TERMS]
    has_link = isinstance(predictor, GlmPredictor) and predictor.link != "identity"
    response_name = (
        "z, in the equation," if has_link or model.record.recipe["transform"] != "none" else None
    )
    caption = (
        f"How much {response_name or model.record.target} changes for one more unit of a term, "
        "while the others stay as they are."
    )
    if "p_value" in table:
        caption += " A small p-value is evidence of an effect, if the model's form is right."
    if predictor.collinear_columns:
        caption += " A blank term repeats others, and was left out."
    if len(strongest) < len(predictor.weights):
        caption += f" These are the strongest {len(strongest)} of {len(predictor.weights):,} terms."
    displayed_rows = (
        table.iloc[[0, *sorted(strongest + 1)]].rename(columns=_COLUMN_LABELS).rename_axis("Term")
    )
    return build_table_view("Coefficients", displayed_rows, caption)
