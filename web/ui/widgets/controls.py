"""Basic form controls. Each passes its new value to a callback."""

from ui import file_input
from ui.browser import create_blob
from ui.markup import Html, bind_args, h, insert_word_breaks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Setter = Callable[[Any], Any]
    Choices = Sequence[Sequence[Any]]  # (value, label)


def render_heading(title: str, lead: str = "", is_live: bool = False) -> Html:
    """Render a heading. If `is_live`, screen readers announce changes to `lead`."""
    paragraph = lead and h("p.lead", lead, data_news=is_live)
    return h("div.stack.tight", h("h1", title, tabindex=-1), paragraph)


def render_card(title: str, *content: object, key: "str | None" = None) -> Html:
    """Render a card. A `key` preserves its plots and focus when preceding cards change."""
    return h("section.card.stack", title and h("h2", title), content, id=key)


def render_details(key: str, title: str, *content: object, is_open: bool = False) -> Html:
    return h("details", h("summary", title), h("div.stack", content), id=key, open=is_open)


def render_labeled_field(key: str, label: str, control: object, *below: object) -> Html:
    return h("div.field", h("label", label, for_=key), control, below)


def render_select(choices: "Choices", value: object, setter: "Setter", **attributes: "Any") -> Html:
    options = [
        h(
            "option",
            label,
            value=choice if isinstance(choice, str) else "",
            selected=choice == value,
        )
        for choice, label in choices
    ]
    return h(
        "select",
        options,
        on_change=lambda element: setter(choices[element.selectedIndex][0]),
        **attributes,
    )


def render_select_field(
    key: str, label: str, choices: "Choices", value: object, setter: "Setter"
) -> Html:
    return render_labeled_field(key, label, render_select(choices, value, setter, id=key))


def render_checkbox(
    label: object, is_checked: bool, setter: "Setter", radio_group: "str | None" = None
) -> Html:
    """Render a checkbox, or a radio button if `radio_group` is set."""
    kind = "radio" if radio_group else "checkbox"
    control = h(
        "input",
        type=kind,
        name=radio_group,
        checked=bool(is_checked),
        on_change=lambda element: setter(element.checked),
    )
    return h("label.tick", control, h("span", insert_word_breaks(label)))


def render_tabs(choices: "Choices", value: object, setter: "Setter") -> Html:
    buttons = [
        h("button", label, on_click=bind_args(setter, key), aria_pressed=str(key == value).lower())
        for key, label in choices
    ]
    return h("div.tabs", buttons)


def render_file_button(text: str, label: str, on_upload: "Setter") -> Html:
    file_element = h(
        "input",
        type="file",
        aria_label=label,
        on_change=bind_args(file_input.handle_file_selection, on_upload),
    )
    return h("span.button.picker", text, file_element)


def render_drop_zone(key: str, label: str, hint: str, on_upload: "Setter") -> Html:
    return h(
        "div.drop",
        h("label", label, for_=key),
        h("p.muted", hint),
        h("span.button.primary", "Choose a file", aria_hidden="true"),
        h(
            "input",
            type="file",
            id=key,
            on_change=bind_args(file_input.handle_file_selection, on_upload),
        ),
    )


def render_paste_box(key: str, on_upload: "Setter") -> Html:
    """Render a text area for pasted cells, as phones cannot paste onto the page itself."""

    def handle_input(textarea: "Any") -> None:
        if "\n" in textarea.value.strip():
            file_input.read_upload(create_blob(textarea.value), on_upload)

    label = "Cells copied from a spreadsheet, with their column names"
    textarea = h("textarea", id=key, rows=2, spellcheck="false", on_input=handle_input)
    return render_details(
        key + "-fold", "Paste cells instead", render_labeled_field(key, label, textarea)
    )
