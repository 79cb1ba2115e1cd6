"""Conversion of Local Regression Studio's preprocessing and target transforms."""

import math
from collections.abc import Sequence

from regstudio.base.arrays import check_invariant
from regstudio.exchange.importers.lrs.schema import CategoryColumn, NumberColumn, Transform
from regstudio.prediction.preprocessing.categories import CategoryEncoder, ReservedSlot
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.options import TransformName
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.scaling import MAX_MAGNITUDE, Scaler
from regstudio.prediction.preprocessing.target import TargetTransform

_RESERVED_SLOTS = {"__MISSING__": ReservedSlot("missing"), "__OTHER__": ReservedSlot("other")}
# Always missing in the source program. Here they can be categories, mapped to `missing_slot`.
_MISSING_MARKERS = ("None", "null", "NA", "N/A", "NaN")
_EPSILON = 1e-12
_TRANSFORM_NAMES: dict[str, TransformName] = {
    "none": "none",
    "log": "log",
    "log10": "log10",
    "sqrt": "sqrt",
    "boxcox": "box_cox",
    "yeojohnson": "yeo_johnson",
}


def convert_preprocessor(columns: Sequence[NumberColumn | CategoryColumn]) -> Preprocessor:
    encoders = (
        _convert_numeric_column(c) if isinstance(c, NumberColumn) else _convert_category_column(c)
        for c in columns
    )
    return Preprocessor(encoders=tuple(encoders))


def convert_target_transform(transform: Transform) -> tuple[TargetTransform, float]:
    """Return the transform, and the transformed-scale shift equivalent to its smearing factor."""
    name, factor = _TRANSFORM_NAMES[transform.type], transform.smearing_factor or 1
    if name not in ("box_cox", "yeo_johnson"):
        shifts = {"log": math.log(factor), "log10": math.log10(factor)}
        return TargetTransform(name=name), shifts.get(name, 0.0)
    power = transform.power or 0.0
    # `TargetTransform` deviates from the exact inverse before its asymptote. This `log_extent`
    # defers the deviation to the point where the source program clips.
    min_power = min(power, 2 - power) if name == "yeo_johnson" else power
    log_extent = min(math.log(2 * _EPSILON) / min_power, 1400) if min_power < 0 else 0.0
    return TargetTransform(name=name, power=power, log_extent=log_extent), 0.0


def _convert_numeric_column(column: NumberColumn) -> NumberEncoder:
    scaler, span = Scaler(), column.max - column.min
    if column.scaling == "standard":
        scaler = Scaler(offset=column.mean, scale=column.sd)
    elif column.scaling == "minmax":  # a constant training column maps every value to 0
        scaler = Scaler(offset=column.min, scale=span if span >= _EPSILON else MAX_MAGNITUDE)
    input_column = InputColumn(
        name=column.name, kind="number", low=column.min, high=column.max, typical=column.mean
    )
    return NumberEncoder(input=input_column, fill_value=column.fill, scaler=scaler)


def _convert_category_column(column: CategoryColumn) -> CategoryEncoder:
    """Return the encoder. An unknown category maps to "__OTHER__", else to all zeros or code -1."""
    check_invariant(
        column.baseline in (None, column.categories[0]), "the first category as the baseline"
    )
    is_ordinal = column.encoding == "ordinal"
    slots: list[str | ReservedSlot] = [ReservedSlot("unseen")] if is_ordinal else []
    slots += [_RESERVED_SLOTS.get(name, name) for name in column.categories]
    slot_indices = {name: slot for slot, name in enumerate(column.categories, int(is_ordinal))}
    unknown_slot = slot_indices.get("__OTHER__", 0 if is_ordinal else None)
    missing_slot = slot_indices.get(column.fill, unknown_slot)
    category_slots = {
        name: slot for name, slot in slot_indices.items() if name not in _RESERVED_SLOTS
    }
    typical = next(iter(category_slots), None)
    if missing_slot is not None:
        category_slots |= dict.fromkeys(_MISSING_MARKERS, missing_slot)
    return CategoryEncoder(
        input=InputColumn(
            name=column.name, kind="category", typical=typical, categories=tuple(category_slots)
        ),
        slots=tuple(slots),
        slot_fractions=(0.0,) * len(slots),
        category_slots=tuple(category_slots.values()),
        unknown_slot=unknown_slot,
        missing_slot=missing_slot,
        has_reference=column.baseline is not None,
        scaler=Scaler(offset=1.0) if is_ordinal else None,
    )
