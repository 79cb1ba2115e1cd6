"""Multi-output networks: selecting an output, and extracting it as a separate model."""

from ui import operations
from ui.browser import announce_message, create_blob, generate_key
from ui.markup import bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.widgets.controls import render_details, render_select_field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_selected_targets: "dict[str, str]" = {}  # by model key


def list_targets(entry: ModelEntry) -> "list[str]":
    return [card["target"] for card in [entry.card] + entry.card["further"]]


def get_selected_output(entry: ModelEntry) -> "dict[str, Any]":
    """Return the target, scores and summary text of the selected output."""
    target = _selected_targets.get(entry.key)
    return next((card for card in entry.card["further"] if card["target"] == target), entry.card)


def render_output_select(entry: ModelEntry) -> object:
    if not entry.card["further"]:
        return None
    choices, set_target = (
        [(name, name) for name in list_targets(entry)],
        _selected_targets.__setitem__,
    )
    select = render_select_field(
        "output",
        "Output",
        choices,
        get_selected_output(entry)["target"],
        bind_args(set_target, entry.key),
    )
    return h("div.fields", select)


def render_panel(entry: ModelEntry) -> object:
    if not entry.card["further"]:
        return None
    hint = (
        "Approvals and reports are for one target. For those, keep an output as a model of its own."
    )
    buttons = [
        h("button", "Keep " + target, on_click=bind_args(_extract_output, entry, target))
        for target in list_targets(entry)
    ]
    return render_details(
        "outputs-" + entry.key, "Outputs", h("p.help", hint), h("div.row", buttons)
    )


async def _extract_output(entry: ModelEntry, target: str) -> None:
    edits = entry.edits | {"name": f"{entry.name} ({target})"}
    card, package = await operations.EXTRACT_OUTPUT.send_request(
        {"model": entry.package, "edits": edits, "target": target}
    )
    model_store.selected = await model_store.add_model(
        generate_key(), card, create_blob(package), entry.project_key
    )
    model_store.selected.training_files = entry.training_files
    announce_message(f"{card['name']} is ready.")
