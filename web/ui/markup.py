"""HTML generation. Every string is escaped, so user input cannot inject markup."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_VOID_TAGS = ("input", "img")
_tag_cache: "dict[str, tuple[str, str]]" = {}  # by selector
# The handlers of the data-click, data-change and data-input attributes rendered so far.
event_handlers: "list[Callable[..., Any]]" = []


class Html:
    def __init__(self, text: str) -> None:
        self.text = text


def escape_html(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def h(selector: str, *children: object, **attributes: "Any") -> Html:
    """Render an element, as in h("p.help", "text", id="x").

    Children may be nested lists. None, False and {} are omitted, so `condition and h(…)` works.
    on_click takes no argument; on_change and on_input take the element.
    """
    opening, closing = _tag_cache.get(selector) or _parse_selector(selector)
    parts = [opening]
    for name, value in attributes.items():
        if value is None or value is False:
            continue
        if name.startswith("on_"):
            event_handlers.append(value)
            name, value = "data-" + name[3:], len(event_handlers) - 1
        text = "" if value is True else escape_html(str(value)).replace('"', "&quot;")
        parts.append(" " + name.rstrip("_").replace("_", "-") + '="' + text + '"')
    parts.append(">")
    _append_children(children, parts)
    parts.append(closing)
    return Html("".join(parts))


def _parse_selector(selector: str) -> "tuple[str, str]":
    tag, *classes = selector.split(".")
    opening = "<" + tag + (' class="' + " ".join(classes) + '"' if classes else "")
    _tag_cache[selector] = opening, "" if tag in _VOID_TAGS else "</" + tag + ">"
    return _tag_cache[selector]


def render_to_string(*children: object) -> str:
    parts: list[str] = []
    _append_children(children, parts)
    return "".join(parts)


def _append_children(children: "Any", parts: "list[str]") -> None:
    for child in children:
        if isinstance(child, Html):
            parts.append(child.text)
        elif isinstance(child, str):
            parts.append(escape_html(child))
        elif isinstance(child, (list, tuple)):
            _append_children(child, parts)
        elif child is not None and child is not False and child != {}:
            parts.append(escape_html(str(child)))


def insert_word_breaks(name: object) -> object:
    """Let the column name `name` wrap after an underscore rather than within a word."""
    return Html(escape_html(name).replace("_", "_<wbr>")) if isinstance(name, str) else name


def bind_args(function: "Callable[..., Any]", *bound_args: object) -> "Callable[..., Any]":
    """Bind leading arguments like functools.partial, which MicroPython lacks."""
    return lambda *args: function(*bound_args, *args)
