"""Declaration and validation of settings.

Validation, the page's forms, the command's options, search spaces, saved records and the manual's
tables are all derived from one declaration per setting.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, inspect

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_number


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base class of settings groups. A field is `Annotated[type, declare_setting(...)]`.

    Every field has a default.
    """


class DefaultRange(NamedTuple):
    """The search range of a setting when the user specifies none."""

    low: float
    high: float
    is_log: bool = False
    # `low` and `high` are multiples of the target's standard deviation raised to this power.
    target_scale_power: int = 0


Spacing = Literal["linear", "log"]


class SearchRange(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A user-specified search range: (3, 15), (0.001, 100, "log") or (3, 15, "linear", 5)."""

    low: float
    high: float
    spacing: Spacing | None = None  # None: the spacing of the setting's DefaultRange
    points: Annotated[int, msgspec.Meta(ge=1, le=500)] | None = None  # number of grid points


def declare_setting(
    label: str,
    help: str,
    *,
    choices: Mapping[str, str] | None = None,
    tune: DefaultRange | tuple[DefaultRange, ...] | None = None,
    when: Mapping[str, tuple[object, ...]] | None = None,
    expert: bool = False,
    hidden: bool = False,
    blank: str = "",
    column: bool = False,
    presets: Mapping[str, object] | None = None,
) -> msgspec.Meta:
    """Return a setting's metadata. Put bounds on its type with `require_between`/`require_above`.

    choices: the label of each value of a Literal.
    tune: for a list, one DefaultRange per item; a search drops the items that evaluate to 0.
    when: the setting is active only if each setting named here has one of the listed values.
    hidden: the setting is recorded in recipes, but omitted from forms.
    blank: the meaning of None, for a nullable setting.
    column: the value, or for a dict each key, is a column name.
    """
    extra = {
        "choices": list((choices or {}).items()),
        "tune": tune,
        "when": dict(when or {}),
        "expert": expert,
        "hidden": hidden,
        "blank": blank,
        "column": column,
        "presets": list((presets or {}).items()),
    }
    return msgspec.Meta(title=label, description=help, extra=extra)


def require_between(low: float, high: float = 1e300) -> msgspec.Meta:
    """Return the constraint `low` <= value <= `high`. The default `high` excludes infinity."""
    return msgspec.Meta(ge=low, le=high)


def require_above(low: float, high: float = 1e300) -> msgspec.Meta:
    return msgspec.Meta(gt=low, le=high)


class SettingField(Struct, frozen=True, kw_only=True):
    """A setting's declaration as plain data. For a list or dict, `type` and bounds are per item."""

    name: str
    label: str
    help: str
    type: str  # "integer", "number", "boolean", "text", "span" or "record"
    shape: str  # "one", "list" or "dict"
    default: Any
    low: float | None
    low_allowed: bool
    high: float | None
    choices: list[tuple[str, str]]
    tune: DefaultRange | tuple[DefaultRange, ...] | None
    when: dict[str, tuple[object, ...]]
    expert: bool
    hidden: bool
    blank: str
    column: bool
    presets: list[tuple[str, object]]

    def describe_allowed_values(self) -> str:
        """Return a phrase for the allowed values, to follow "must be"."""
        if self.choices:
            description = "one of " + ", ".join(value for value, _ in self.choices)
        else:
            description = _TYPE_DESCRIPTIONS[self.type]
        if self.low is not None:
            description += f" {'from' if self.low_allowed else 'above'} {format_number(self.low)}"
        if self.high is not None:
            description += f" up to {format_number(self.high)}"
        return description if self.shape == "one" else f"a {self.shape}, each value {description}"


_TYPE_DESCRIPTIONS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "text": "text",
    "span": "a range: low, high, and if wanted “linear” or “log” and 1 to 500 grid points",
    "record": "as a model's recipe records it",
}
_TYPE_NAMES = {inspect.IntType: "integer", inspect.FloatType: "number", inspect.BoolType: "boolean"}


_field_cache: dict[type[Settings], tuple[SettingField, ...]] = {}


def get_setting_fields(group: type[Settings]) -> tuple[SettingField, ...]:
    """Return the fields of `group` in declaration order. The result is cached."""
    if group not in _field_cache:
        defaults = group()
        _field_cache[group] = tuple(
            _build_field(field.name, inspect.type_info(field.type), getattr(defaults, field.name))
            for field in msgspec.structs.fields(group)
        )
    return _field_cache[group]


def _build_field(name: str, metadata: Any, default: object) -> SettingField:
    """Build a SettingField from the msgspec type information in `metadata`."""
    item_info, shape = metadata.type, "one"
    if isinstance(item_info, inspect.UnionType):
        item_info = item_info.types[0]
    if isinstance(item_info, inspect.DictType):
        item_info, shape = item_info.value_type, "dict"
    elif isinstance(item_info, inspect.VarTupleType):
        item_info, shape = item_info.item_type, "list"
    closed_low, open_low, high = (getattr(item_info, bound, None) for bound in ("ge", "gt", "le"))
    type_name = _TYPE_NAMES.get(type(item_info), "text")
    if isinstance(item_info, inspect.StructType):
        type_name = "span" if item_info.cls is SearchRange else "record"
    return SettingField(
        name=name,
        label=metadata.extra_json_schema["title"],
        help=metadata.extra_json_schema["description"],
        type=type_name,
        shape=shape,
        default=default,
        low=open_low if closed_low is None else closed_low,
        low_allowed=open_low is None,
        high=None if high == 1e300 else high,
        **metadata.extra,
    )


def get_active_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings whose `when` conditions hold. Conditions name only earlier settings."""
    values: dict[str, Any] = {}
    for field in get_setting_fields(type(settings)):
        if all(name in values and values[name] in allowed for name, allowed in field.when.items()):
            values[field.name] = getattr(settings, field.name)
    return values


def parse_settings[SettingsT: Settings](
    group: type[SettingsT], values: Mapping[str, object]
) -> SettingsT:
    """Build `group` from `values`. Raise StudioError for an invalid or inactive setting.

    An inactive setting is accepted if it has its default value.
    """
    validated = {name: validate_setting(group, name, value) for name, value in values.items()}
    settings = group(**validated)
    active = get_active_settings(settings)
    for field in get_setting_fields(group):
        if field.name not in active and validated.get(field.name, field.default) != field.default:
            raise StudioError(_format_inactive_error(field), option=field.name)
    return settings


def validate_setting(group: type[Settings], name: str, value: object) -> Any:
    """Return `value` converted to the type of setting `name`. Numeric strings are accepted."""
    fields = {field.name: field for field in get_setting_fields(group)}
    if name not in fields:
        hint = f"The settings are {format_list(fields, 40)}." if fields else "This model has none."
        raise StudioError(f"There is no setting “{name}”. {hint}", option=name)
    try:
        builtin_value = msgspec.to_builtins(value, enc_hook=_convert_numpy_value)
        if fields[name].type in ("number", "span"):
            builtin_value = _coerce_floats(builtin_value)
        return msgspec.convert(builtin_value, _get_declared_types(group)[name], strict=False)
    except msgspec.ValidationError, AttributeError:
        field = fields[name]
        message = (
            f"{field.label} ({name}) must be {field.describe_allowed_values()}, not {value!r}."
        )
        raise StudioError(message, option=name) from None


def _coerce_floats(value: object) -> object:
    """Convert numeric strings to floats recursively, as msgspec rejects ".85" and "+3"."""
    if isinstance(value, dict):
        return {key: _coerce_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_coerce_floats, value)]
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


@cache
def _get_declared_types(group: Any) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(group)}


def _convert_numpy_value(value: Any) -> object:
    return value.tolist()


def _format_inactive_error(field: SettingField) -> str:
    conditions = " and ".join(
        f"{name} is {' or '.join(map(str, allowed))}" for name, allowed in field.when.items()
    )
    return f"{field.label} ({field.name}) would be ignored: it applies only when {conditions}."
