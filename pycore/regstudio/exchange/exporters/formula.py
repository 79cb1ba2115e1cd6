"""Export of a linear model as a spreadsheet formula, with its inputs in row 2 from column A.

The contribution of a category or an empty cell is computed by calling the column's encoder.
"""

import string

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.exchange.exporters import header
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.dates import DateEncoder
from regstudio.prediction.preprocessing.encoder import Encoder
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.scaling import Scaler
from regstudio.prediction.preprocessing.target import compute_tangent_point
from regstudio.review.notation import CLOSED_FORM_INVERSES, Notation

# Excel's limits on the length of a formula and of a string literal, and on categories per IFS.
MAX_FORMULA_LENGTH, MAX_STRING_LENGTH, MAX_CATEGORIES = 8192, 255, 126
_INSTRUCTIONS = """
Put the inputs in these cells, paste each formula into its cell, and fill down for more rows.
An empty cell is a missing value. A level that is not spelled as in training gives #N/A.
The formula gives no bounds, and no warning for a row outside the training range.
"""


def serialize_model(model: FittedModel) -> bytes:
    """Return a text file with instructions, the input cells and the formulas."""
    inputs = model.pipeline.preprocessor.inputs
    lines = [*map(header.escape_nonprintable, header.describe_model(model)), _INSTRUCTIONS]
    lines += [
        f"{_format_cell_address(i)}  {header.escape_nonprintable(header.describe_input(column))}"
        for i, column in enumerate(inputs)
    ]
    if isinstance(model.pipeline, RegressionPipeline) and model.pipeline.group_effects:
        column = header.escape_nonprintable(model.pipeline.group_effects.column)
        lines += ["", f"It predicts for a new “{column}”, without the effect of a known one."]
    for index, (description, formula) in enumerate(
        _build_formulas(model.pipeline).items(), len(inputs)
    ):
        if len(formula) >= MAX_FORMULA_LENGTH:
            raise _create_export_error(
                f"it would have {len(formula):,} characters, and Excel takes 8,192"
            )
        lines += ["", f"{_format_cell_address(index)}  {description}:", f"={formula}"]
    return "\n".join([*lines, ""]).encode()


def _create_export_error(reason: str) -> StudioError:
    return StudioError(
        f"This model cannot be a spreadsheet formula: {reason}. Export it as a Python file.",
        option="format",
    )


def _build_formulas(pipeline: AnyPipeline) -> dict[str, str]:
    """Return the formulas, keyed by a description of their result. The last is the prediction."""
    if not isinstance(pipeline, RegressionPipeline) or not isinstance(
        pipeline.predictor, LinearPredictor
    ):
        raise _create_export_error("only a linear model of a number can be one")
    predictor, encoders = pipeline.predictor, pipeline.preprocessor.encoders
    expression, start = _format_number(predictor.intercept), 0
    for index, encoder in enumerate(encoders):
        weights = predictor.weights[start : (start := start + len(encoder.list_terms()))]
        if weights.any():
            expression += f"+{_format_effect(encoder, weights, _format_cell_address(index))}"
    notation, transform = _SpreadsheetNotation(_format_number), pipeline.target_transform
    transformed = notation.format_inverse_link(predictor, expression)
    if transform.name in CLOSED_FORM_INVERSES:
        return {"the prediction": notation.format_inverse_transform(transform, transformed)}
    prediction = notation.format_inverse_transform(transform, _format_cell_address(len(encoders)))
    return {"the prediction on the transformed scale": transformed, "the prediction": prediction}


def _format_effect(encoder: Encoder, weights: Array, cell: str) -> str:
    """Return the expression for the contribution of the input in `cell` to the linear predictor."""

    def format_effects(*values: object) -> list[str]:
        terms = np.zeros((len(values), len(weights)))
        encoder.encode_column(pd.Series(values, dtype=object), terms)
        return list(map(_format_number, terms @ weights))

    name, empty_case = encoder.input.name, f'TRIM({cell})="",{format_effects(None)[0]}'
    if isinstance(encoder, NumberEncoder):
        return f"IF({empty_case},{_format_number_effect(encoder, weights, cell)})"
    if isinstance(encoder, DateEncoder):
        return f"IF({empty_case},{_format_date_effect(encoder, weights, cell)})"
    if not isinstance(encoder, CategoryEncoder):
        raise _create_export_error(f"a formula cannot weigh the words of “{name}”")
    categories = encoder.input.categories
    if len(categories) > MAX_CATEGORIES:
        raise _create_export_error(
            f"“{name}” has {len(categories):,} levels, and Excel takes {MAX_CATEGORIES}"
        )
    conditions = (
        f"EXACT(TRIM({cell}),{_format_string_literal(category, name)})" for category in categories
    )
    cases = map(",".join, zip(conditions, format_effects(*categories), strict=True))
    return f"IFS({','.join([empty_case, *cases])})"


def _format_number_effect(encoder: NumberEncoder, weights: Array, cell: str) -> str:
    """Return the sum of the terms for the number in `cell`, whose missing indicator is 0."""
    value = f"LN(MAX({cell},{_format_number(encoder.log_floor)}))" if encoder.log_floor else cell
    values = [(value, encoder.scaler)]
    if cycle := encoder.cycle:
        values = [
            (f"{name[:3].upper()}({2 * k}*PI()*{cell}/{_format_number(cycle.period)})", scaler)
            for (name, k), scaler in zip(cycle.list_waves(), cycle.scalers, strict=True)
        ]
    return "+".join(
        _format_scaled_term(*value, weight) for value, weight in zip(values, weights, strict=False)
    )


def _format_date_effect(encoder: DateEncoder, weights: Array, cell: str) -> str:
    """Return the sum of the trend, Fourier and weekday terms for the date in `cell`."""
    days = f"({cell}-DATE(1970,1,1))"
    values = [(days, encoder.scaler)]
    values += [
        (
            f"SIN(2*PI()*({days}/{_format_number(term.period)}+{_format_number(term.phase)}))",
            term.scaler,
        )
        for term in encoder.fourier_terms
    ]
    values += [(f"(WEEKDAY({cell},3)={day})", Scaler()) for day in encoder.weekdays]
    return "+".join(
        _format_scaled_term(*value, weight) for value, weight in zip(values, weights, strict=True)
    )


def _format_scaled_term(value: str, scaler: Scaler, weight: float) -> str:
    """Return the weighted term. Folding its offset into the intercept would lose precision."""
    centered = f"({value}-{_format_number(scaler.offset)})" if scaler.offset else value
    return f"{_format_number(weight / scaler.scale)}*{centered}"


class _SpreadsheetNotation(Notation):
    """Inverse links and target transforms in spreadsheet syntax."""

    YEO_JOHNSON = "{0}*IF({1}>=0,{2}-1,1-{3})"

    def format_inverse_power(self, z: str, power: float, log_extent: float) -> str:
        curve = f"MAX(1+{_format_number(power)}*{z},0)^(1/{_format_number(power)})"
        if power > 0:
            return curve
        log_value, threshold, slope = map(_format_number, compute_tangent_point(power, log_extent))
        return f"IF({z}>{threshold},EXP({log_value})*(1+({z}-{threshold})/{slope}),{curve})"

    def fill_template(self, template: str, *operands: str) -> str:
        return template.upper().replace(" ", "").replace("×", "*").format(*operands)


def _format_number(value: float) -> str:
    """Format `value` with the 15 significant digits that spreadsheets store."""
    return f"({value:.15G})" if value < 0 else f"{abs(value):.15G}"


def _format_string_literal(category: str, column: str) -> str:
    """Quote `category`. Raise StudioError if it is too long or has non-printable characters."""
    if not category.isprintable() or len(category.encode("utf-16-le")) > 2 * MAX_STRING_LENGTH:
        raise _create_export_error(
            f"a level of “{column}” is very long, or has invisible characters"
        )
    quoted = '"' + category.replace('"', '""') + '"'
    return f"TRIM({quoted})" if "  " in category else quoted


def _format_cell_address(column_index: int) -> str:
    """Return the A1-style address in row 2 of the zero-based `column_index`."""
    letters = ""
    while column_index >= 0:
        letters, column_index = (
            string.ascii_uppercase[column_index % 26] + letters,
            column_index // 26 - 1,
        )
    return f"{letters}2"
