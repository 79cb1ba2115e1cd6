"""The library: all projects and models that are stored on this device."""

import js

from ui.browser import format_byte_size, format_count, get_float_property, to_js
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.project import Project
from ui.project_files import download_project, open_project
from ui.projects import project_manager
from ui.renderer import renderer
from ui.store import store
from ui.widgets import model_actions
from ui.widgets.controls import render_card, render_details, render_file_button, render_heading
from ui.workspace import navigate_to_step

# Uses the default locale, because Intl rejects some navigator.language values, such as "C".
_DATE_FORMAT = js.Intl.DateTimeFormat.new(
    to_js([]), to_js({"dateStyle": "medium", "timeStyle": "short"})
)


class _StorageStatus:
    """This origin's storage usage, quota and persistence, as the browser reports them."""

    def __init__(self) -> None:
        self.message, self.is_persistent = "", True
        self._measured_counts: object = None

    def render_status(self) -> object:
        record_counts = (len(model_store.entries), len(project_manager.list_recent()))
        if hasattr(js.navigator, "storage") and record_counts != self._measured_counts:
            self._measured_counts = record_counts
            renderer.run_task(self._measure_usage())
        persist_button = not self.is_persistent and h(
            "button.quiet", "Ask it to keep them", on_click=self._request_persistence
        )
        return h("div.row", h("p.muted", self.message), persist_button)

    async def _measure_usage(self) -> None:
        estimate = await js.navigator.storage.estimate()
        self.is_persistent = await js.navigator.storage.persisted()
        persistence_text = "has promised" if self.is_persistent else "has not promised"
        usage, quota = (
            format_byte_size(get_float_property(estimate, name)) for name in ("usage", "quota")
        )
        self.message = f"The studio and your work use {usage} of {quota}. "
        self.message += f"The browser {persistence_text} to keep them."

    async def _request_persistence(self) -> None:
        is_granted = await js.navigator.storage.persist()
        await self._measure_usage()
        if not is_granted:
            self.message += " It declined; installing the studio often changes its mind."


_storage_status = _StorageStatus()


def render_step() -> object:
    lead = (
        "Work is saved here as you go. A browser may clear its storage, so download what matters."
    )
    open_buttons = [
        render_file_button("Open a model file", "Open a saved file", model_store.open_model),
        render_file_button("Open a project file", "Open a project", open_project),
    ]
    placeholder = "There is nothing yet." if store.loaded_event.is_set() else "Loading…"
    return [
        render_heading("Library", lead),
        h("div.row", open_buttons),
        _storage_status.render_status(),
        [_render_project(project) for project in project_manager.list_recent()]
        or h("p.muted", placeholder),
    ]


def _render_project(project: Project) -> Html:
    entries, is_current = model_store.list_models(project.key), project is project_manager.current
    is_table_stored = project.file and not (project.is_file_dirty or project.is_erased)
    table_label = project.table_name + (" (kept on this device)" if is_table_stored else "")
    details = [
        table_label,
        format_count(len(entries), "model"),
        _format_timestamp(project.fields["updated"]),
    ]
    contents = sorted({description for entry in entries for description in entry.card["holds"]})
    buttons = [
        not is_current
        and h("button", "Open project", on_click=bind_args(_activate_project, project)),
        h("button", "Download project", on_click=bind_args(download_project, project)),
        h("button.quiet", "Rename project", on_click=bind_args(_rename_project, project)),
        h("button.quiet", "Delete project", on_click=bind_args(_delete_project, project)),
    ]
    models = [_render_model(entry) for entry in reversed(entries)]
    return render_card(
        "",
        h("div.row.apart", h("h2", project.name), is_current and h("span.badge", "Open")),
        h("p.muted", " · ".join(detail for detail in details if detail)),
        h("div.row", buttons),
        contents
        and h(
            "p.muted", f"Some of its models hold {' and '.join(contents)}, and so does its file."
        ),
        models and h("div.entries", models),
    )


def _render_model(entry: ModelEntry) -> Html:
    def open_step(step: str) -> None:
        project_manager.select_model(entry)
        navigate_to_step(step)

    step_buttons = [
        h("button", step, on_click=bind_args(open_step, step.lower()))
        for step in ("Review", "Predict")
    ]
    size_text = format_byte_size(entry.package.blob.size)
    details = f"{_format_timestamp(entry.added_at)} · {size_text} · {entry.card['id']}"
    return render_details(
        "entry-" + entry.key,
        f"{entry.name} for {entry.card['target']}" + (" (preferred)" if entry.is_preferred else ""),
        h("div.row.apart", h("p.help", details), model_actions.render_badges(entry)),
        model_actions.render_actions(entry, step_buttons),
    )


def _format_timestamp(timestamp: str) -> str:
    return _DATE_FORMAT.format(js.Date.new(timestamp))


def _activate_project(project: Project) -> None:
    project_manager.activate_project(project)
    navigate_to_step("review" if model_store.selected else "data")


async def _rename_project(project: Project) -> None:
    if name := (js.prompt("Name of the project", project.name) or "").strip():
        await project_manager.rename_project(project, name)


async def _delete_project(project: Project) -> None:
    count_text = format_count(len(model_store.list_models(project.key)), "model")
    if js.confirm(f"Delete {project.name} and its {count_text}? This cannot be undone."):
        await project_manager.delete_project(project)
