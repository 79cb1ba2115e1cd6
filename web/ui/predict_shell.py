"""The shell of the predict edition: prediction and monitoring with approved models only."""

import js

from ui import accessibility, page_layout
from ui.bundled_models import bundled_loader, is_bundled
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload
from ui.steps import monitor, predict
from ui.store import store
from ui.widgets import approval_status, forms
from ui.widgets.controls import render_card, render_drop_zone, render_file_button, render_heading
from ui.widgets.notes import render_error, render_note
from ui.workspace import get_current_step, navigate_to_step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STEPS = (("predict", "Predict", "Predict"), ("monitor", "Monitor", "Monitor"))
_OPEN_FILE_LABEL = "Open a saved file"


async def start_shell() -> None:
    await store.load_records(ModelEntry)
    await bundled_loader.load_models()


def render_page() -> Html:
    forms.rendered_errors.clear()
    step = _get_active_step()
    unsaved_notes = [
        render_note(
            {"text": f"{entry.name} is not saved. {entry.save_error}", "severity": "warning"}
        )
        for entry in model_store.entries
        if entry.save_error
    ]
    banners = [
        page_layout.render_banners(),
        [render_error(error) for error in bundled_loader.errors],
        unsaved_notes,
    ]
    content = h("main", banners, _render_content(step), id="step-" + step)
    return h(
        "div.frame",
        accessibility.render_skip_link(),
        page_layout.render_sidebar(step, STEPS),
        h("div.work", content),
    )


def handle_upload(upload: Upload) -> "Any":
    if upload.name.lower().endswith(".rsmodel") or not model_store.selected:
        return model_store.open_model(upload)
    if _get_active_step() == "monitor":
        return monitor.handle_upload(upload)
    navigate_to_step("predict")
    return predict.handle_upload(upload)


def _get_active_step() -> str:
    return get_current_step() if get_current_step() in ("monitor", "library") else "predict"


def _render_content(step: str) -> object:
    if bundled_loader.is_loading:
        return render_heading("Predict", "Checking this site's model…")
    if step == "library":
        button = render_file_button("Open a model file", _OPEN_FILE_LABEL, model_store.open_model)
        title = render_heading("Library", "The models on this device.")
        return [
            h("div.row.apart", title, button),
            [_render_model_card(e) for e in reversed(model_store.entries)],
        ]
    if step == "monitor":
        return monitor.render_step()
    if model_store.selected:
        return predict.render_step()
    hint = "An .rsmodel that is approved and in date."
    return [
        render_heading("Predict", "Nothing that you open here leaves this device."),
        render_drop_zone("model-file", _OPEN_FILE_LABEL, hint, model_store.open_model),
    ]


def _render_model_card(entry: ModelEntry) -> Html:
    def select_model() -> None:
        model_store.selected = entry
        navigate_to_step("predict")

    buttons = [
        h("button", "Predict", on_click=select_model),
        not is_bundled(entry)
        and h("button.quiet", "Remove", on_click=bind_args(_remove_model, entry)),
    ]
    title = f"{entry.name} for {entry.card['target']}"
    return render_card(
        title,
        approval_status.render_usage_error(entry) or approval_status.render_summary(entry),
        h("div.row", buttons),
    )


async def _remove_model(entry: ModelEntry) -> None:
    if js.confirm(f"Remove {entry.name} and its monitoring records? This cannot be undone."):
        await store.delete_record(entry)
