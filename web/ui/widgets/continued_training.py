"""Continued training of a neural network on a table of new rows."""

from ui import catalogue
from ui.jobs import job_manager
from ui.markup import h
from ui.model_store import ModelEntry
from ui.projects import project_manager
from ui.queries import Upload
from ui.widgets.controls import render_details, render_file_button
from ui.widgets.forms import render_form

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EDITABLE_SETTINGS = ("learning_rate", "epochs")
_settings_by_model: "dict[str, dict[str, Any]]" = {}


def render_panel(entry: ModelEntry) -> object:
    if not entry.card["continuable"]:
        return None
    settings = entry.card["recipe"].get("settings", {})
    values = _settings_by_model.setdefault(
        entry.key, {name: settings[name] for name in _EDITABLE_SETTINGS if name in settings}
    )
    fields = [
        field
        for field in catalogue.get_family("number", "network")["fields"]
        if field["name"] in _EDITABLE_SETTINGS
    ]
    hint = "Makes a new model that starts from this one's weights. It needs the same columns."

    def start_training(upload: Upload) -> None:
        project_manager.select_model(entry)
        job_manager.continue_training(entry, upload, values)

    return render_details(
        "further-" + entry.key,
        "Continue training",
        h("p.help", hint),
        render_form("further-" + entry.key, fields, values),
        not job_manager.active_job
        and h("div.row", render_file_button("Train on new rows", "New rows", start_training)),
    )
