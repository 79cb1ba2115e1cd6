"""Actions on one model: download, export, rename, prefer and remove."""

import js

from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.projects import project_manager
from ui.store import store
from ui.widgets import approval_status, calibration, continued_training, exports, outputs
from ui.widgets.notes import render_note
from ui.workspace import navigate_to_step


def render_actions(entry: ModelEntry, *leading_buttons: object) -> Html:
    buttons = [
        h("button", "Download model", on_click=entry.download_package),
        h("button", "Approval and report", on_click=bind_args(_open_approval, entry)),
        h("button.quiet", "Rename", on_click=bind_args(_rename_model, entry)),
        h(
            "button.quiet",
            "Unprefer" if entry.is_preferred else "Prefer",
            on_click=bind_args(model_store.toggle_preferred, entry),
        ),
        h("button.quiet", "Remove", on_click=bind_args(_remove_model, entry)),
    ]
    contents = " and ".join(entry.card["holds"])
    unsaved_note = {
        "text": f"This model is not saved. {entry.save_error}",
        "advice": "Download it before you close the page.",
        "severity": "critical",
    }
    return h(
        "div.stack.tight",
        h("div.row", leading_buttons, buttons),
        contents
        and h("p.muted", f"This model's file holds {contents}: share it as you would those."),
        approval_status.render_signature_warning(entry),
        exports.render_panel(entry),
        calibration.render_panel(entry),
        continued_training.render_panel(entry),
        outputs.render_panel(entry),
        entry.save_error
        and render_note(
            unsaved_note, actions=h("button", "Try again", on_click=store.retry_writes)
        ),
    )


def render_badges(entry: ModelEntry) -> Html:
    return h("div.row", approval_status.render_state_badge(entry), _render_save_badge(entry))


def _render_save_badge(entry: ModelEntry) -> "Html | None":
    if entry.save_error:
        return h("span.badge.warning", "Not saved")
    return h("span.badge", "Saved on this device") if entry.is_saved else None


def _open_approval(entry: ModelEntry) -> None:
    project_manager.select_model(entry)
    navigate_to_step("approval")


async def _rename_model(entry: ModelEntry) -> None:
    if name := (js.prompt("Name of the model", entry.name) or "").strip():
        entry.card["name"] = name
        await entry.save_changes()


async def _remove_model(entry: ModelEntry) -> None:
    if js.confirm(f"Remove {entry.name} from this device? This cannot be undone."):
        await store.delete_record(entry)
