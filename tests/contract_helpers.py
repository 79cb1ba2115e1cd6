"""Setting values for the contract tests."""

import numpy as np


def list_non_default_values(field):
    """Return valid non-default values of `field`, starting with the most moderate."""
    if field.choices:
        values = [(value,) if field.shape == "list" else value for value, _ in field.choices]
        return [value for value in values if value != field.default]
    if field.type == "boolean":
        return [not field.default]
    if field.presets:
        return [value for _, value in field.presets if value != field.default]
    base_value = field.default or 1
    candidates = [
        base_value / 2,
        base_value * 2,
        field.low,
        base_value / 20,
        base_value * 20,
        base_value * 1e5,
        field.high,
    ]
    candidates = [round(v) if field.type == "integer" else v for v in candidates if v is not None]
    low, high = field.low or 0, field.high or np.inf
    return [
        v
        for v in candidates
        if v != field.default and low <= v <= high and (v or field.low_allowed)
    ]


def get_enabling_settings(field, fields_by_name):
    """Return the non-default settings that are required for `field` to apply."""
    settings = {}
    for name, values in field.when.items():
        dependency = fields_by_name[name]
        settings |= get_enabling_settings(dependency, fields_by_name)
        if dependency.default not in values:
            settings[name] = values[0]
    return settings
