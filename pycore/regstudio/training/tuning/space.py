"""The axes of a search space and the candidates generated from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_number
from regstudio.base.notes import Fix
from regstudio.base.settings import (
    DefaultRange,
    SearchRange,
    SettingField,
    Settings,
    Spacing,
    get_active_settings,
    get_setting_fields,
    parse_settings,
)
from regstudio.prediction.options.search import MAX_CANDIDATES
from regstudio.training.recipe import Recipe

# The default number of grid points per axis for one, two, and three or more axes.
DEFAULT_GRID_POINTS = (6, 4, 3)


class SearchAxis(Struct, frozen=True):
    """The search range of one numeric setting."""

    key: str  # a setting name, plus the 1-based position for a list item, as in "hidden.1"
    label: str
    low: float
    high: float
    spacing: Spacing
    points: int  # the number of values in a grid search
    whole: bool  # whether the values are integers
    used: bool

    def interpolate_values(self, fractions: Array) -> list[float]:
        """Return the values at `fractions` of the range, rounded to a few significant digits."""
        if self.spacing == "log":
            values = self.low * (self.high / self.low) ** fractions
        else:
            values = self.low + (self.high - self.low) * fractions
        if self.whole:
            return [round(value) for value in values.tolist()]
        magnitude_to_width = max(abs(self.low), abs(self.high)) / (
            (self.high - self.low) or math.inf
        )
        digits = 4 + int(math.log10(max(magnitude_to_width, 1)))
        return [
            min(max(_round_significant(value, digits), self.low), self.high) for value in values
        ]


class Candidate(NamedTuple):
    """A point of the search space and its model settings."""

    values: tuple[float, ...]  # one per searched axis
    settings: Settings


def build_search_axes(recipe: Recipe, get_target_scale: Callable[[], float]) -> list[SearchAxis]:
    """Return an axis for each range that the family declares or the user specifies.

    `get_target_scale` returns the standard deviation of the transformed target.
    """
    user_ranges, active_settings = recipe.search.ranges, get_active_settings(recipe.settings)
    numeric_fields = {
        field.name: field
        for field in get_setting_fields(type(recipe.settings))
        if field.name in active_settings and field.type in ("integer", "number")
    }
    declared_ranges = {
        key: default_range
        for field in numeric_fields.values()
        for key, default_range in _get_declared_ranges(field)
    }
    default_points = DEFAULT_GRID_POINTS[
        min(len(user_ranges or declared_ranges), len(DEFAULT_GRID_POINTS)) - 1
    ]

    def build_axis(key: str) -> SearchAxis:
        field, label = _resolve_axis_field(key, numeric_fields)
        default_range = declared_ranges.get(key, DefaultRange(0, 0))
        if key in user_ranges:
            search_range = user_ranges[key]
        else:
            unit = (
                get_target_scale() ** default_range.target_scale_power
                if default_range.target_scale_power
                else 1
            )
            search_range = SearchRange(
                _round_significant(default_range.low * unit),
                _round_significant(default_range.high * unit),
            )
        spacing = search_range.spacing or (
            "log" if default_range.is_log and search_range.low > 0 else "linear"
        )
        is_used = recipe.search.search != "manual" and (key in user_ranges or not user_ranges)
        point_count, is_integer = search_range.points or default_points, field.type == "integer"
        axis = SearchAxis(
            key,
            label,
            search_range.low,
            search_range.high,
            spacing,
            point_count,
            is_integer,
            is_used,
        )
        if key in user_ranges:
            _validate_axis(axis, field)
        return axis

    return [build_axis(key) for key in dict.fromkeys([*declared_ranges, *user_ranges])]


def generate_candidates(recipe: Recipe, axes: Sequence[SearchAxis]) -> list[Candidate]:
    """Return the distinct candidates along the searched `axes`."""
    if not axes:
        raise StudioError(
            f"This model ({recipe.family.name}) has no setting to search.",
            Fix("Train it as it is", {"search": "manual"}),
            option="search",
        )
    points = (
        _generate_grid_points(axes)
        if recipe.search.search == "grid"
        else _sample_points(recipe, axes)
    )
    base_settings = recipe.settings
    for axis in axes:
        base_settings = replace(base_settings, **recipe.family.tuning_overrides.get(axis.key, {}))
    candidates: dict[Settings, Candidate] = {}
    for values in points:
        settings = _apply_axis_values(base_settings, axes, values)
        candidates.setdefault(settings, Candidate(values, settings))
    return list(candidates.values())


def _generate_grid_points(axes: Sequence[SearchAxis]) -> Iterator[tuple[float, ...]]:
    """Return the grid over `axes`. Raise StudioError if it exceeds MAX_CANDIDATES points."""
    axis_values = [
        dict.fromkeys(axis.interpolate_values(np.linspace(0, 1, axis.points))) for axis in axes
    ]
    if (size := math.prod(map(len, axis_values))) > MAX_CANDIDATES:
        raise StudioError(
            f"This grid has {size:,} candidates "
            f"({' × '.join(str(len(values)) for values in axis_values)}); the "
            f"limit is {MAX_CANDIDATES}. Use fewer points or fewer settings.",
            Fix("Sample the ranges instead", {"search": "lhs"}),
            option="ranges",
        )
    return product(*axis_values)


def _sample_points(recipe: Recipe, axes: Sequence[SearchAxis]) -> Iterator[tuple[float, ...]]:
    """Return random or Latin hypercube samples along `axes`."""
    rng, sample_count = np.random.default_rng(recipe.setup.seed_options.seed), recipe.search.samples
    fractions = rng.random((len(axes), sample_count))
    if recipe.search.search == "lhs":
        fractions = (fractions + [rng.permutation(sample_count) for _ in axes]) / sample_count
    return zip(
        *(axis.interpolate_values(row) for axis, row in zip(axes, fractions, strict=True)),
        strict=True,
    )


def _apply_axis_values(
    settings: Settings, axes: Sequence[SearchAxis], values: Sequence[float]
) -> Settings:
    """Return validated `settings` with `values` applied. List items equal to 0 are dropped."""
    changes: dict[str, Any] = {}
    list_settings: dict[str, dict[int, float]] = {}
    for axis, value in zip(axes, values, strict=True):
        name, _, position = axis.key.partition(".")
        if position:
            list_settings.setdefault(name, dict(enumerate(getattr(settings, name), 1)))[
                int(position)
            ] = value
        else:
            changes[name] = value
    for name, items in list_settings.items():
        changes[name] = tuple(items[position] for position in sorted(items) if items[position])
    return parse_settings(type(settings), get_active_settings(replace(settings, **changes)))


def _get_declared_ranges(field: SettingField) -> list[tuple[str, DefaultRange]]:
    """Return the (axis key, default range) pairs that `field` declares."""
    if isinstance(field.tune, DefaultRange):
        return [(field.name, field.tune)]
    return [(f"{field.name}.{position}", item) for position, item in enumerate(field.tune or (), 1)]


def _resolve_axis_field(
    key: str, numeric_fields: dict[str, SettingField]
) -> tuple[SettingField, str]:
    """Return the field and axis label for `key`. Raise StudioError if it cannot be searched."""
    name, dot, position = key.partition(".")
    field = numeric_fields.get(name)
    if field and field.shape == "one" and not dot:
        return field, field.label
    if field and field.shape == "list" and position.isdecimal() and int(position):
        return field, f"{field.label} {position}"
    keys = [
        name if setting.shape == "one" else f"{name}.1, {name}.2"
        for name, setting in numeric_fields.items()
    ]
    hint = f"These can be: {format_list(keys, 40)}." if keys else "This model has none that can."
    message = f"“{key}” cannot be searched: it is not a number in effect here. {hint}"
    raise StudioError(message, option="ranges")


def _validate_axis(axis: SearchAxis, field: SettingField) -> None:
    """Raise StudioError if the range or spacing of `axis` is invalid for `field`."""

    def build_error(reason: str) -> StudioError:
        range_text = f"{format_number(axis.low)} to {format_number(axis.high)}"
        return StudioError(f"The range of {axis.key}, {range_text}, {reason}.", option="ranges")

    def is_allowed(bound: float) -> bool:
        low, high = -math.inf if field.low is None else field.low, field.high or math.inf
        is_in_range = (
            low <= bound <= high and (bound > low or field.low_allowed) and math.isfinite(bound)
        )
        return (is_in_range and not (axis.whole and bound % 1)) or (
            field.shape == "list" and bound == 0
        )

    if not (is_allowed(axis.low) and is_allowed(axis.high)):
        raise build_error(f"does not fit: {field.label} must be {field.describe_allowed_values()}")
    if axis.low > axis.high:
        raise build_error("runs backwards. Give the lower end first")
    if axis.spacing == "log" and axis.low <= 0:
        raise build_error("cannot be logarithmic. Start it above 0, or use linear spacing")


def _round_significant(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
