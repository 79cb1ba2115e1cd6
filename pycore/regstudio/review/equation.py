"""A linear model as an equation in the units of the user's columns."""

from collections.abc import Iterator

from regstudio.base.errors import StudioError
from regstudio.prediction.coefficients import build_coefficient_table
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.preprocessing.categories import MISSING_LABEL, CategoryEncoder
from regstudio.prediction.preprocessing.dates import DateEncoder
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.text import TextEncoder
from regstudio.review.figures import SIGNIFICANT_DIGITS, compute_input_digits
from regstudio.review.notation import CLOSED_FORM_INVERSES, Notation


def format_equation(pipeline: RegressionPipeline, target: str, max_terms: int | None = None) -> str:
    """Return the equation with the `max_terms` nonzero terms of largest absolute weight."""
    predictor, preprocessor = pipeline.predictor, pipeline.preprocessor
    if not isinstance(predictor, LinearPredictor):
        raise StudioError("Only a linear model has an equation.")
    intercept, *slopes = build_coefficient_table(predictor, preprocessor.terms)["estimate"].tolist()
    nonzero = [index for index, weight in enumerate(predictor.weights) if weight]
    displayed = sorted(
        sorted(nonzero, key=lambda index: -abs(predictor.weights[index]))[:max_terms]
    )
    # Columns far from zero cancel against the intercept, so they need more digits.
    digits = max(map(compute_input_digits, preprocessor.inputs), default=SIGNIFICANT_DIGITS)

    notation, transform = (
        Notation(lambda value: f"{value:.{SIGNIFICANT_DIGITS}g}"),
        pipeline.target_transform,
    )
    result = notation.format_inverse_transform(
        transform, notation.format_inverse_link(predictor, "z")
    )
    if transform.name not in CLOSED_FORM_INVERSES and not 0 <= transform.power <= 2:
        result += "\n(Far past the training targets, the model follows this curve's tangent.)"
    name = target if result == "z" else "z"
    lines = [] if result == "z" else [f"{target} = {result}", ""]
    lines.append(f"{name} = {intercept:.{digits}g}")
    for index in displayed:
        sign, term = "-" if slopes[index] < 0 else "+", preprocessor.terms[index].name
        lines.append(f"    {sign} {abs(slopes[index]):.{digits}g} × [{term}]")
    if len(displayed) < len(nonzero):
        lines.append(f"    … and {len(nonzero) - len(displayed):,} weaker terms")
    legend = list(dict.fromkeys(_describe_terms(preprocessor)))
    if effects := pipeline.group_effects:
        legend.append(f"This is for a new {effects.column}. A known one adds its own effect.")
    return "\n".join([*lines, "", *legend] if legend else lines)


def _describe_terms(preprocessor: Preprocessor) -> Iterator[str]:
    """Yield legend lines for the terms that are not plain numbers, and for imputations."""
    for encoder in preprocessor.encoders:
        name = encoder.input.name
        if isinstance(encoder, NumberEncoder):
            yield from _describe_number_terms(encoder)
        elif isinstance(encoder, CategoryEncoder) and encoder.slot_effects:
            effects = ", ".join(
                f"{effect:.{SIGNIFICANT_DIGITS}g} for {slot}"
                for effect, slot in zip(encoder.slot_effects, encoder.slot_labels, strict=False)
            )
            yield f"[{name} (effect)] is {effects}."
        elif isinstance(encoder, CategoryEncoder) and encoder.scaler:
            codes = ", ".join(f"{code} for {slot}" for code, slot in enumerate(encoder.slot_labels))
            yield f"[{name} (code)] is {codes}."
        elif isinstance(encoder, CategoryEncoder):
            yield "[column=level] is 1 for a row with that level, and otherwise 0."
            if encoder.has_reference:
                yield f"Levels of {name} are compared with {encoder.slot_labels[0]}."
        elif isinstance(encoder, DateEncoder):
            for term in encoder.fourier_terms:
                formula = f"{'cos' if term.phase else 'sin'}(2π × days since 1970 / {term.period})"
                yield f"[{name} ({term.name})] is {formula}."
            if encoder.weekdays:
                yield f"[{name}=weekday] is 1 on that day of the week, and otherwise 0."
        elif isinstance(encoder, TextEncoder):
            yield f"[{name}: word] is that word's TF-IDF weight in the text."
    yield from describe_imputations(preprocessor)


def _describe_number_terms(encoder: NumberEncoder) -> Iterator[str]:
    name, terms = encoder.input.name, encoder.list_terms()
    if encoder.log_floor:
        yield f"[{terms[0].name}] is the natural logarithm of {name}."
    if cycle := encoder.cycle:
        for term, (function, harmonic) in zip(terms, cycle.list_waves(), strict=False):
            yield f"[{term.name}] is {function[:3]}({2 * harmonic}π × {name} / {cycle.period:.9g})."
    if encoder.has_missing_indicator:
        yield f"[{terms[-1].name}] is 1 for a row without {name}, and otherwise 0."


def describe_imputations(preprocessor: Preprocessor) -> Iterator[str]:
    """Yield the fill value of each column that had missing values in training."""
    for encoder in preprocessor.encoders:
        if (
            encoder.input.missing_count
            and (value := encoder.describe_fill_value()) != MISSING_LABEL
        ):
            value_text = (
                value
                if isinstance(value, str)
                else f"{value:.{compute_input_digits(encoder.input)}g}"
            )
            yield f"A missing {encoder.input.name} counts as {value_text}."
