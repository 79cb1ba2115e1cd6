"""Encoding of category columns as indicators, ordinal codes or level effects."""

import math
from collections import Counter
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.data.columns import count_codes, normalize_label, sort_categories, to_codes
from regstudio.prediction.preprocessing.encoder import Encoder, FlagCause, InputColumn, Term
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.scaling import Scaler, fit_scaler

OTHER_LABEL, MISSING_LABEL = "(other)", "(missing)"
# Pooled categories are stored only so that they are not flagged as unseen.
MAX_STORED_CATEGORIES = 5000
_UNKNOWN_INDEX, _MISSING_INDEX = -2, -1


class ReservedSlot(FittedStruct, frozen=True):
    """A slot that is not one of the column's categories."""

    role: Literal["other", "missing", "unseen"]


class CategoryEncoder(
    Encoder,
    frozen=True,
    kw_only=True,
    tag="category",
    rename={
        "slot_fractions": "shares",
        "category_slots": "level_slots",
        "unknown_slot": "unseen_slot",
        "has_reference": "reference",
    },
):
    """Maps each row to a slot: one per retained category, then the pooled and missing slots.

    A row with no slot takes the training mean of each term, so that a linear model gives it the
    mean effect rather than the effect of the arbitrary reference category.
    """

    slots: tuple[str | ReservedSlot, ...]
    slot_fractions: tuple[float, ...]  # fraction of the training rows in each slot
    category_slots: tuple[int, ...]  # parallel to `input.categories`
    unknown_slot: int | None
    missing_slot: int | None
    has_reference: bool  # the first slot has no indicator
    scaler: Scaler | None  # for ordinal codes or effects; None means indicators
    # The last slots, from continued training. They have indicators even beside ordinal codes.
    added_slot_count: int = 0
    slot_effects: tuple[float, ...] = ()  # if any, they replace the ordinal codes

    def __post_init__(self) -> None:
        check_invariant(0 < len(self.slots) == len(self.slot_fractions), "one fraction per slot")
        check_invariant(
            all(0 <= fraction <= 1 for fraction in self.slot_fractions), "slot fractions in [0, 1]"
        )
        check_invariant(
            len(self.category_slots) == len(self.input.categories), "one slot per category"
        )
        indices = (*self.category_slots, self.unknown_slot or 0, self.missing_slot or 0)
        check_invariant(
            min(indices) >= 0 and max(indices) < len(self.slots), "slot indices in range"
        )
        check_invariant(
            0 <= self.added_slot_count < len(self.slots), "fewer added slots than slots"
        )
        check_invariant(
            len(self.slot_effects) in (0, self._first_indicator_slot if self.scaler else 0)
            and all(map(math.isfinite, self.slot_effects)),
            "a finite effect for each slot without an indicator, or none",
        )
        self.check_name_length(len(self.slots))

    @cached_property
    def slot_labels(self) -> tuple[str, ...]:
        """The label of each slot. Reserved labels gain parentheses until no category matches."""
        labels = {"other": OTHER_LABEL, "missing": MISSING_LABEL, "unseen": "(unseen)"}
        categories = {*self.input.categories}
        for role in labels:
            while labels[role] in categories:
                labels[role] = f"({labels[role]})"
        return tuple(slot if isinstance(slot, str) else labels[slot.role] for slot in self.slots)

    def list_terms(self) -> list[Term]:
        name = self.input.name
        code_name = f"{name} ({'effect' if self.slot_effects else 'code'})"
        code_terms = [self.scaler.build_term(code_name, name)] if self.scaler else []
        return code_terms + [
            Term(name=f"{name}={slot}", column=name)
            for slot in self.slot_labels[self._first_indicator_slot :]
        ]

    def encode_column(self, column: pd.Series, out: Array) -> None:
        slots, first_slot = self.find_slots(column), self._first_indicator_slot
        if self.scaler:
            codes = np.arange(len(self.slots), dtype=np.float64)
            codes[: len(self.slot_effects)] = self.slot_effects
            mean_code = np.dot(self.slot_fractions, codes)
            has_code = (slots >= 0) & (slots < first_slot)
            out[:, 0] = self.scaler.transform(np.where(has_code, codes[slots], mean_code))
            out = out[:, 1:]
        rows = np.flatnonzero(slots >= first_slot)
        out[rows, slots[rows] - first_slot] = 1
        out[slots < 0] = self.slot_fractions[first_slot:]

    def find_slots(self, column: pd.Series) -> Array:
        """Return each row's slot, or -1 if it has none."""
        return self._slot_by_category[self._find_category_indices(column)]

    def compute_flags(self, column: pd.Series) -> dict[FlagCause, Array]:
        indices = self._find_category_indices(column)
        if self.missing_slot is not None and self.missing_slot not in self.category_slots:
            return {"unseen": indices == _UNKNOWN_INDEX}  # missing values have a dedicated slot
        return {"imputed": indices == _MISSING_INDEX, "unseen": indices == _UNKNOWN_INDEX}

    def describe_fill_value(self) -> str:
        return "(average)" if self.missing_slot is None else self.slot_labels[self.missing_slot]

    @property
    def _first_indicator_slot(self) -> int:
        return len(self.slots) - self.added_slot_count if self.scaler else int(self.has_reference)

    def _find_category_indices(self, column: pd.Series) -> Array:
        """Return each row's index in `input.categories`, or _UNKNOWN_INDEX or _MISSING_INDEX."""
        codes, labels = to_codes(column)
        exact, normalized = self._category_lookups
        indices = [
            exact[label]
            if label in exact
            else normalized.get(normalize_label(label), _UNKNOWN_INDEX)
            for label in labels
        ]
        return np.array([*indices, _MISSING_INDEX], dtype=np.int32)[codes]

    @cached_property
    def _category_lookups(self) -> tuple[dict[str, int], dict[str, int]]:
        """Category indices by exact label, and by normalized label where that is unambiguous."""
        keys = [normalize_label(category) for category in self.input.categories]
        key_counts = Counter(keys)
        normalized = {key: index for index, key in enumerate(keys) if key_counts[key] == 1}
        exact = {category: index for index, category in enumerate(self.input.categories)}
        return exact, {"": _MISSING_INDEX} | normalized

    @cached_property
    def _slot_by_category(self) -> Array:
        """The slot of each category index, or -1. The negative sentinels index from the end."""
        trailing = (-1 if slot is None else slot for slot in (self.unknown_slot, self.missing_slot))
        return np.array([*self.category_slots, *trailing], dtype=np.int32)


def fit_category_encoder(
    name: str, column: pd.Series, options: PreprocessingOptions
) -> CategoryEncoder:
    """Fit an encoder to `column`, pooling rare categories if `options.max_levels` is exceeded.

    Level effects depend on the target, so they are 0 until `fit_level_effects` sets them.
    """
    codes, labels = to_codes(column)
    counts = {
        label: count
        for label, count in zip(labels, count_codes(codes, len(labels)).tolist(), strict=True)
        if count
    }
    missing_count = len(codes) - sum(counts.values())
    ordered = sort_categories(list(counts))
    by_frequency = sorted(ordered, key=counts.__getitem__, reverse=True)

    has_effects = options.encodings.get(name) == "effects"
    is_ordinal = options.categories == "ordinal" and not has_effects
    max_levels = MAX_STORED_CATEGORIES if has_effects else options.max_levels
    is_pooled = not is_ordinal and len(by_frequency) > max_levels
    retained = set(by_frequency[: max_levels - 1] if is_pooled else by_frequency)
    slots: list[str | ReservedSlot] = [category for category in ordered if category in retained]
    slot_lookup = {category: slot for slot, category in enumerate(slots)}
    sizes = [counts[category] for category in ordered if category in retained]

    def add_slot(slot: ReservedSlot, row_count: int) -> int:
        slots.append(slot)
        sizes.append(row_count)
        return len(slots) - 1

    pooled_count = len(codes) - missing_count - sum(sizes)
    pooled_slot = add_slot(ReservedSlot("other"), pooled_count) if is_pooled else None
    missing_slot = None
    if not by_frequency or (missing_count and options.missing_categories == "level"):
        missing_slot = add_slot(ReservedSlot("missing"), missing_count)
    elif missing_count or options.missing_categories == "most_frequent":
        missing_slot = slot_lookup[by_frequency[0]]
        sizes[missing_slot] += missing_count

    stored = retained.union(by_frequency[:MAX_STORED_CATEGORIES])
    categories = tuple(category for category in ordered if category in stored)
    mode = by_frequency[0] if by_frequency else None
    scaler = Scaler() if has_effects else None
    if is_ordinal:
        scaler = fit_scaler(np.repeat(np.arange(len(slots), dtype=np.float64), sizes), options)
    return CategoryEncoder(
        input=InputColumn(
            name=name,
            kind="category",
            typical=mode,
            categories=categories,
            missing_count=missing_count,
        ),
        slots=tuple(slots),
        slot_fractions=tuple(row_count / len(codes) for row_count in sizes),
        category_slots=tuple(slot_lookup.get(category, len(retained)) for category in categories),
        unknown_slot=pooled_slot,
        missing_slot=missing_slot,
        has_reference=options.categories == "reference",
        scaler=scaler,
        slot_effects=(0.0,) * len(slots) if has_effects else (),
    )
