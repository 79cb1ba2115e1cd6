"""Extension of a fitted preprocessor to new rows, which leaves its existing terms in place."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.data.columns import count_codes, sort_categories, to_codes
from regstudio.prediction.preprocessing.categories import MAX_STORED_CATEGORIES, CategoryEncoder
from regstudio.prediction.preprocessing.dates import DateEncoder, fit_date_encoder
from regstudio.prediction.preprocessing.limit_fitting import fit_limits
from regstudio.prediction.preprocessing.limits import Limits
from regstudio.prediction.preprocessing.numbers import NumberEncoder, fit_number_encoder
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import MAX_TERMS, AnyEncoder, Preprocessor
from regstudio.prediction.preprocessing.text import TextEncoder, fit_unknown_word_flag


def extend_preprocessor(
    preprocessor: Preprocessor,
    frame: pd.DataFrame,
    options: PreprocessingOptions,
    groups: Array | None = None,
    time_column: str | None = None,
) -> Preprocessor:
    """Return `preprocessor` with ranges, limits and categories that also cover `frame`.

    Each new category's indicator follows the existing terms of its column.
    """
    scalar_encoders = tuple(
        (fit_date_encoder if column.kind == "date" else fit_number_encoder)(
            column.name, frame[column.name], options
        )
        for column in preprocessor.inputs
        if column.kind in ("number", "date")
    )
    refitted = fit_limits(Preprocessor(encoders=scalar_encoders), frame, groups, time_column)
    new_encoders = {encoder.input.name: encoder for encoder in refitted.encoders}
    encoders: list[AnyEncoder] = []
    free_terms = MAX_TERMS - len(preprocessor.terms)
    for encoder in preprocessor.encoders:
        column = frame[encoder.input.name]
        if isinstance(encoder, CategoryEncoder):
            extended = _add_categories(encoder, column, min(options.max_levels, free_terms))
            free_terms -= len(extended.slots) - len(encoder.slots)
            encoders.append(extended)
        elif isinstance(encoder, TextEncoder):
            encoders.append(fit_unknown_word_flag(encoder, column))
        else:
            new_encoder = new_encoders[encoder.input.name]
            assert isinstance(new_encoder, NumberEncoder | DateEncoder)
            encoders.append(_extend_range(encoder, new_encoder, encoder.read_values(column)))
    return Preprocessor(encoders=tuple(encoders))


def _extend_range(
    old: NumberEncoder | DateEncoder, new: NumberEncoder | DateEncoder, values: Array
) -> NumberEncoder | DateEncoder:
    """Return `old` with a range and limits that cover the `values` that `new` was fitted on."""
    old_limits, new_limits = old.effective_limits, new.effective_limits
    if not new_limits:
        return old
    if not old_limits:
        return replace(old, input=new.input, limits=new_limits)
    ends = [old.input.low, old.input.high, new.input.low, new.input.high]
    low, *_, high = sorted(end for end in ends if end is not None)
    # The limits of a few new rows are wide, so they replace only a limit that those rows exceed.
    lower = new_limits.lower if (values < old_limits.lower).any() else old_limits.lower
    upper = new_limits.upper if (values > old_limits.upper).any() else old_limits.upper
    is_log = old_limits.is_log and lower > 0
    limits = Limits(
        lower=lower,
        upper=upper,
        std=old_limits.std if is_log == old_limits.is_log else Limits.from_range(low, high).std,
        gaps=tuple(
            (start, end)
            for start, end in old_limits.gaps
            if not ((values > start) & (values < end)).any()
        ),
        is_log=is_log,
        is_time=old_limits.is_time or new_limits.is_time,
    )
    is_integer = old.input.is_integer and new.input.is_integer
    return replace(
        old, input=replace(old.input, low=low, high=high, is_integer=is_integer), limits=limits
    )


def _add_categories(encoder: CategoryEncoder, column: pd.Series, max_slots: int) -> CategoryEncoder:
    """Add a slot for each of the `max_slots` most frequent unseen categories of `column`.

    The others join the pooled slot, if there is one.
    """
    codes, labels = to_codes(column[encoder.compute_flags(column)["unseen"]])
    counts = count_codes(codes, len(labels))
    by_frequency = [labels[code] for code in np.argsort(-counts, kind="stable") if counts[code]]
    added = sort_categories(by_frequency[:max_slots])
    slot_by_category = {label: slot for slot, label in enumerate(added, len(encoder.slots))}
    if encoder.unknown_slot is not None:
        pooled = by_frequency[max_slots:MAX_STORED_CATEGORIES]
        slot_by_category |= dict.fromkeys(pooled, encoder.unknown_slot)
    return replace(
        encoder,
        input=replace(encoder.input, categories=(*encoder.input.categories, *slot_by_category)),
        slots=(*encoder.slots, *added),
        # Fractions of 0 leave the encoding of missing and unseen values unchanged.
        slot_fractions=encoder.slot_fractions + (0.0,) * len(added),
        category_slots=(*encoder.category_slots, *slot_by_category.values()),
        added_slot_count=encoder.added_slot_count + len(added),
    )
