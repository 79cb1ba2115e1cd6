"""Forms generated from the core's option declarations. The core validates the values."""

from ui import catalogue
from ui.markup import Html, bind_args, h
from ui.widgets.controls import render_checkbox, render_details, render_labeled_field, render_select
from ui.widgets.notes import render_error
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ui.catalogue import Field

# Errors displayed beside a field in the current render, which must not be displayed again.
rendered_errors: "list[dict[str, Any]]" = []


def render_field_error(option: str, error: "dict[str, Any] | None") -> "Html | None":
    """Render `error` if it concerns `option` and has not been rendered already."""
    if not error or error.get("option") != option or error in rendered_errors:
        return None
    rendered_errors.append(error)
    return render_error(error)


def render_form(
    key: str,
    fields: "list[Field]",
    values: "dict[str, Any]",
    error: "dict[str, Any] | None" = None,
    excluded_names: "Sequence[str]" = (),
) -> object:
    """Render a form that mutates `values`. Dict-valued fields have separate editors."""
    visible = [
        field
        for field in catalogue.get_active_fields(fields, values)
        if field["shape"] != "dict"
        and field["name"] not in excluded_names
        and not field.get("hidden")
    ]

    def render_fields(is_expert: bool) -> "list[Html]":
        group = [field for field in visible if field["expert"] == is_expert]
        return [_render_field(key, field, values, error, field is group[-1]) for field in group]

    basic_fields = render_fields(is_expert=False)
    error_count = len(rendered_errors)
    expert_fields = render_fields(is_expert=True)
    expert_section = h("div.fields", expert_fields)
    return [
        basic_fields and h("div.fields", basic_fields),
        expert_fields
        and render_details(
            key + "-more",
            "More settings",
            expert_section,
            is_open=len(rendered_errors) > error_count,
        ),
    ]


def render_field_help(field: "Field", key: "str | None" = None, is_tab_stop: bool = False) -> Html:
    """Render the help text of `field` and a link to the manual.

    A form's fields are adjacent in the manual, so only one link per form is a tab stop.
    """
    link = h(
        "a",
        "More",
        href=field["manual"],
        target="_blank",
        title=field["label"] + " in the manual",
        tabindex=not is_tab_stop and -1,
    )
    return h("p.help", h("span", field["help"], id=key), " ", link)


def _render_field(
    form_key: str, field: "Field", values: "dict[str, Any]", error: "Any", is_last: bool
) -> Html:
    name = field["name"]
    key, value = f"{form_key}-{name}", values.get(name, field["default"])
    field_error = render_field_error(name, error)
    below = [render_field_help(field, key + "-help", is_last), field_error]

    def set_value(new_value: object) -> None:
        values[name] = new_value

    if field["type"] == "boolean":
        return h("div.field", render_checkbox(field["label"], bool(value), set_value), below)
    if field["column"] and field["shape"] == "list":
        return h(
            "div.field.wide",
            _render_column_checkboxes(key, field["label"], value or [], set_value),
            below,
        )
    if field["shape"] == "list" and field["choices"]:
        return h(
            "div.field.wide",
            h("label", field["label"]),
            _render_checkbox_group(field, value, set_value),
            below,
        )
    attributes = {
        "id": key,
        "aria_describedby": key + "-help",
        "aria_invalid": field_error and "true",
    }
    if choices := _build_field_choices(field):
        return render_labeled_field(
            key, field["label"], render_select(choices, value, set_value, **attributes), below
        )
    element = h(
        "input",
        value=format_input_value(value),
        placeholder=field["blank"] or None,
        inputmode="decimal" if field["shape"] == "one" and (field["low"] or 0) > 0 else None,
        autocomplete="off",
        on_change=lambda element: set_value(_parse_field_value(field, element.value)),
        **attributes,
    )
    presets = [
        h("button.quiet", label, on_click=bind_args(set_value, v)) for label, v in field["presets"]
    ]
    return render_labeled_field(
        key, field["label"], element, presets and h("div.row.presets", presets), below
    )


def _render_column_checkboxes(
    key: str, label: str, selected: "Any", setter: "Callable[[Any], None]"
) -> object:
    names = [name for name in workspace.get_column_names() if name != workspace.target]

    def toggle_choice(name: str, checked: bool) -> None:
        setter([other for other in names if (checked if other == name else other in selected)])

    checkboxes = [
        render_checkbox(name, name in selected, bind_args(toggle_choice, name)) for name in names
    ]
    return [
        h("label", label, id=key),
        h("div.choices", checkboxes, role="group", aria_labelledby=key),
    ]


def _render_checkbox_group(
    field: "Field", selected: "Any", setter: "Callable[[object], None]"
) -> object:
    def toggle_choice(name: str, checked: bool) -> None:
        setter(
            [
                value
                for value, _ in field["choices"]
                if (checked if value == name else value in selected)
            ]
        )

    checkboxes = [
        render_checkbox(label, value in selected, bind_args(toggle_choice, value))
        for value, label in field["choices"]
    ]
    return h("div.choices", checkboxes, role="group", aria_label=field["label"])


def _build_field_choices(field: "Field") -> "list[Any]":
    if field["column"]:
        choices = [(name, name) for name in workspace.get_column_names()]
    elif field["type"] == "text" and field["presets"]:
        choices = [(value, label) for label, value in field["presets"]]
    else:
        choices = field["choices"]
    blank = [(None, field["blank"])] if choices and field["default"] is None else []
    return blank + choices


def format_input_value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(format_input_value, value))
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _parse_field_value(field: "Field", text: str) -> object:
    convert: Callable[[str], object] = str if field["type"] == "text" else parse_number
    if field["shape"] == "list":
        if field["type"] != "text":
            text = text.replace("/", ",").replace(" ", ",")
        return [convert(item.strip()) for item in text.split(",") if item.strip()]
    return convert(text.strip()) if text.strip() else field["default"]


def parse_number(text: str) -> object:
    """Parse `text`. Return invalid or ambiguous text ("1,000") as is, for the core to reject."""
    integer_part, comma, fraction = text.partition(",")
    if comma and len(fraction) == 3 and integer_part.lstrip("-") not in ("", "0"):
        return text
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return text
    if not abs(value) < 1e300:
        return text
    return int(value) if value == int(value) and abs(value) < 1e15 else value
