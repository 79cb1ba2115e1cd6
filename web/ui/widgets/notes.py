"""Notes and errors, with a button for each suggested fix."""

from ui.markup import Html, bind_args, h
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    FixHandler = Callable[[dict[str, Any]], Any]

_SEVERITY_PREFIXES = {"warning": "Check: ", "critical": "Important: "}


def render_note(
    note: "dict[str, Any]",
    apply_fix: "FixHandler" = workspace.apply_fix,
    actions: object = None,
    is_alert: bool = False,
) -> Html:
    severity = note.get("severity", "info")
    prefix = (
        severity in _SEVERITY_PREFIXES
        and not is_alert
        and h("strong", _SEVERITY_PREFIXES[severity])
    )
    fixes = [
        h("button", fix["label"], on_click=bind_args(apply_fix, fix["changes"]))
        for fix in note.get("fixes", [])
    ]
    return h(
        "div.note." + severity,
        h("p", prefix, note["text"], " ", note.get("advice")),
        bool(fixes or actions) and h("div.row", fixes, actions),
        role=is_alert and "alert",
    )


def render_error(
    error: "dict[str, Any]", apply_fix: "FixHandler" = workspace.apply_fix, actions: object = None
) -> Html:
    note = {"text": error["message"], "severity": "critical", "fixes": error.get("fixes", [])}
    return render_note(note, apply_fix, actions, is_alert=True)
