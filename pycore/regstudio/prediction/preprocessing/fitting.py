"""Fitting of a preprocessor on the training rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.base.memory import get_device
from regstudio.base.notes import Fix, Note
from regstudio.data.columns import to_numbers
from regstudio.data.options import ColumnKind
from regstudio.prediction.preprocessing.categories import CategoryEncoder, fit_category_encoder
from regstudio.prediction.preprocessing.dates import fit_date_encoder
from regstudio.prediction.preprocessing.numbers import fit_number_encoder
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import (
    MAX_TERMS,
    AnyEncoder,
    Preprocessor,
    require_matrix_memory,
)
from regstudio.prediction.preprocessing.text import fit_text_encoder, get_vocabulary_limit

# Fitting needs copies of the matrix, so text terms get only this fraction of the memory budget.
_TEXT_MEMORY_FRACTION = 1 / 8


def fit_preprocessor(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> tuple[Preprocessor, tuple[Note, ...]]:
    """Return the fitted preprocessor, and notes on pooled categories and truncated vocabularies."""
    if not len(frame):
        raise StudioError("There are no training rows to prepare.")
    encoders = _fit_non_text_encoders(frame, kinds, options)
    notes = [note for encoder in encoders.values() for note in _build_pooling_notes(encoder)]
    term_count = sum(len(encoder.list_terms()) for encoder in encoders.values())
    _check_matrix_size(len(frame), term_count, encoders)

    text_columns = _list_text_columns(frame, kinds)
    term_limit = get_vocabulary_limit(len(frame), options)
    for name in text_columns:
        max_terms = min(term_limit, _compute_term_budget(len(frame), term_count, len(text_columns)))
        encoders[name], eligible_count = fit_text_encoder(name, frame[name], options, max_terms)
        if eligible_count > max_terms or not eligible_count:
            notes.append(
                _build_vocabulary_note(
                    name, eligible_count, max_terms, is_budget_limited=max_terms < term_limit
                )
            )

    ordered = tuple(encoders[name] for name in frame.columns if name in encoders)
    if len(frame.columns) and not ordered:
        raise _build_no_features_error(options)
    return Preprocessor(encoders=ordered), tuple(notes)


def estimate_term_count(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> int:
    """Return the number of terms, or an upper bound if there is text, which is not tokenized."""
    if not len(frame):
        return 0
    encoded_columns = options.encodings.keys() | options.missing_indicators.keys()
    numeric_columns = [
        name for name in frame.columns if kinds[name] == "number" and name not in encoded_columns
    ]
    encoders = _fit_non_text_encoders(frame.drop(columns=numeric_columns), kinds, options)
    width = len(numeric_columns) + sum(len(encoder.list_terms()) for encoder in encoders.values())
    if text_column_count := len(_list_text_columns(frame, kinds)):
        term_budget = _compute_term_budget(len(frame), width, text_column_count)
        width += text_column_count * min(get_vocabulary_limit(len(frame), options), term_budget)
    return width


def find_usable_rows(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> tuple[Array, list[Note]]:
    """Return a mask of the rows that the "drop" options retain, and notes on the dropped rows.

    A dropped row is counted only under the first rule that applies.
    """
    usable, notes = np.ones(len(frame), dtype=bool), []
    rules = (
        ("missing_numbers", ("number", "date"), "a number or date", "median"),
        ("missing_categories", ("category",), "a category", "level"),
    )
    for option, affected_kinds, description, imputation in rules:
        if getattr(options, option) != "drop":
            continue
        previous_mask, missing_summaries = usable.copy(), []
        for name in _list_used_columns(frame, kinds, options):
            if kinds[name] in affected_kinds:
                missing = previous_mask & _compute_missing_mask(frame[name], kinds[name])
                if missing.any():
                    missing_summaries.append(f"“{name}” ({missing.sum():,})")
                    usable &= ~missing
        if not missing_summaries:
            continue
        fix = Fix("Fill the gaps instead", {option: imputation})
        reason = f"{description} is missing in {format_list(missing_summaries)}"
        if not usable.any():
            raise StudioError(f"Every row would be dropped: {reason}.", fix, option=option)
        drop_count = int(previous_mask.sum() - usable.sum())
        text = f"Left out {format_count(drop_count, 'row')} where {reason}."
        notes.append(Note(text, "warning" if drop_count > len(frame) / 5 else "info", fixes=(fix,)))
    return usable, notes


def _compute_missing_mask(column: pd.Series, kind: ColumnKind) -> Array:
    return np.isnan(to_numbers(column)) if kind == "number" else column.isna().to_numpy()


def _list_used_columns(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> list[str]:
    excluded_kinds = ("ignored", "category") if options.categories == "exclude" else ("ignored",)
    return [name for name in frame.columns if kinds[name] not in excluded_kinds]


def _list_text_columns(frame: pd.DataFrame, kinds: Mapping[str, ColumnKind]) -> list[str]:
    return [name for name in frame.columns if kinds[name] == "text"]


def _fit_non_text_encoders(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> dict[str, AnyEncoder]:
    """Fit an encoder to every number, date and category column in use."""
    encoders: dict[str, AnyEncoder] = {}
    for name in _list_used_columns(frame, kinds, options):
        if kinds[name] == "number":
            encoders[name] = fit_number_encoder(name, frame[name], options)
        elif kinds[name] == "date":
            encoders[name] = fit_date_encoder(name, frame[name], options)
        elif kinds[name] == "category":
            encoders[name] = fit_category_encoder(name, frame[name], options)
    return encoders


def _compute_term_budget(row_count: int, term_count: int, text_column_count: int) -> int:
    """Return the terms per text column that the memory budget and MAX_TERMS allow."""
    max_terms = int(get_device().memory_budget * _TEXT_MEMORY_FRACTION) // (8 * row_count)
    return max(0, min(max_terms, MAX_TERMS - term_count)) // text_column_count


def _check_matrix_size(row_count: int, width: int, encoders: Mapping[str, AnyEncoder]) -> None:
    """Raise StudioError if the matrix exceeds MAX_TERMS or the memory budget."""
    widths = {
        name: len(encoder.list_terms())
        for name, encoder in encoders.items()
        if isinstance(encoder, CategoryEncoder)
    }
    wide_columns = sorted(
        (name for name in widths if widths[name] > 10), key=lambda name: -widths[name]
    )
    advice, fixes = "Use fewer features or fewer rows.", []
    if wide_columns:
        names = format_quoted_list(wide_columns, 3)
        advice = f"Pool the rare levels of {names}, or use fewer features."
        fixes.append(Fix("Keep 10 levels per category", {"max_levels": 10}))
    if sum(widths.values()) > len(widths):
        ordinal_options = {"categories": "ordinal", "max_levels": PreprocessingOptions().max_levels}
        fixes.append(Fix("Use one code per category", ordinal_options))
    if width > MAX_TERMS:
        message = f"The features make {width:,} terms, and the limit is {MAX_TERMS:,}. {advice}"
        raise StudioError(message, *fixes, option="features")
    require_matrix_memory(row_count, width, advice, *fixes)


def _build_no_features_error(options: PreprocessingOptions) -> StudioError:
    if options.categories == "exclude":
        fix = Fix("Use the categories", {"categories": "reference"})
        return StudioError("No feature is left without the categories.", fix, option="categories")
    return StudioError("Every chosen feature is an ignored column.", option="features")


def _build_pooling_notes(encoder: AnyEncoder) -> list[Note]:
    """Return a note if `encoder` pools rare categories."""
    if not isinstance(encoder, CategoryEncoder) or encoder.unknown_slot is None:
        return []
    name, pooled_slot = encoder.input.name, encoder.unknown_slot
    text = (
        f"“{name}” keeps its {format_count(pooled_slot, 'most frequent level')}. The others, "
        f"{encoder.slot_fractions[pooled_slot]:.1%} of the training rows, are pooled as "
        f"{encoder.slot_labels[pooled_slot]}."
    )
    return [Note(text, column=name)]


def _build_vocabulary_note(
    name: str, eligible_count: int, retained_count: int, is_budget_limited: bool
) -> Note:
    """Return the note for an empty or truncated vocabulary."""
    if not eligible_count:
        return Note(f"“{name}” has no usable words, so it has no effect.", "warning", column=name)
    eligible_terms = format_count(eligible_count, "term")
    text = f"“{name}” keeps the commonest {retained_count:,} of its {eligible_terms}"
    if is_budget_limited:
        return Note(f"{text}: there is no room for more.", "warning", column=name)
    return Note(f"{text}.", column=name)
