"""The core's declarations of models and options, as serialized by the site build."""

import json

from ui.browser import format_number, format_percent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Field = dict[str, Any]


class _LazyDeclarations:
    """Loads each declaration file on first access. The first render needs almost none."""

    def __init__(self) -> None:
        self._cache: dict[str, Any] = {}

    def __getitem__(self, name: str) -> "Any":
        if name not in self._cache:
            with open(f"ui/declared/{name}.json") as file:  # noqa: PTH123
                self._cache[name] = json.loads(file.read())
        return self._cache[name]


declarations = _LazyDeclarations()


def get_option_group(name: str) -> "list[Field]":
    return declarations["groups"][name]


def get_field(group_name: str, name: str) -> "Field":
    return next(field for field in get_option_group(group_name) if field["name"] == name)


def get_target_kind(name: str) -> "dict[str, Any]":
    """Return the models, scores and review sections of the target kind `name`."""
    return declarations["kinds"][name]


def get_family(kind_name: str, model: str) -> "dict[str, Any]":
    """Return the declaration of `model`, or {} if it does not support this target kind."""
    return next((f for f in get_target_kind(kind_name)["models"] if f["id"] == model), {})


def format_score(name: str, value: "float | None") -> str:
    return format_percent(value) if name in declarations["shares"] else format_number(value)


def get_active_fields(fields: "list[Field]", values: "dict[str, Any]") -> "list[Field]":
    """Return the fields whose "when" conditions hold for the values of the preceding fields."""
    active: dict[str, Any] = {}
    for field in fields:
        if all(
            name in active and active[name] in allowed for name, allowed in field["when"].items()
        ):
            active[field["name"]] = values.get(field["name"], field["default"])
    return [field for field in fields if field["name"] in active]


def get_active_values(fields: "list[Field]", values: "dict[str, Any]") -> "dict[str, Any]":
    """Return `values` without those of inactive fields, which the core would reject."""
    return {
        f["name"]: values[f["name"]]
        for f in get_active_fields(fields, values)
        if f["name"] in values
    }
