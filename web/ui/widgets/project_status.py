"""The save status, banners and notes of the current project."""

from ui.browser import generate_key
from ui.markup import Html, bind_args, h
from ui.model_store import model_store
from ui.project import Project
from ui.project_files import download_project
from ui.projects import project_manager
from ui.queries import Upload
from ui.store import ERASED_ERROR, store
from ui.tab import tab_state
from ui.widgets.controls import render_checkbox
from ui.widgets.notes import render_note


def render_save_status() -> object:
    project = project_manager.current
    if project.is_draft:
        return None
    records = [project] + model_store.list_models(project.key)
    if store.read_error or any(record.write_error for record in records):
        state = "Not saved"
    else:
        state = "Saving…" if any(record.is_pending for record in records) else "Saved"
    return h("span.project", f"{project.name} · {state}")


def render_banners() -> object:
    deleted_note = {"text": f"“{project_manager.deleted_name}” was deleted in another tab."}
    dismiss_deleted = h(
        "button", "Got it", on_click=bind_args(setattr, project_manager, "deleted_name", "")
    )
    remote_note = {
        "text": "This project is also open in another tab.",
        "advice": "Its settings were changed there, and this tab now shows them.",
        "severity": "warning",
    }
    dismiss_remote = h(
        "button",
        "Got it",
        on_click=bind_args(setattr, project_manager, "has_remote_changes", False),
    )
    interrupted_note = {
        "text": f"The page ended while it was training {tab_state.interrupted_job_title}. "
        + "Your settings and finished models are here.",
        "advice": "If you did not close it, the device was probably short of memory: "
        + "close other apps, or use fewer rows or a smaller model.",
        "severity": "warning",
    }
    dismiss_interrupted = h(
        "button", "Got it", on_click=bind_args(setattr, tab_state, "interrupted_job_title", "")
    )
    return [
        bool(tab_state.interrupted_job_title)
        and render_note(interrupted_note, actions=dismiss_interrupted),
        store.error and _render_save_error(store.error, project_manager.current),
        project_manager.deleted_name and render_note(deleted_note, actions=dismiss_deleted),
        project_manager.has_remote_changes and render_note(remote_note, actions=dismiss_remote),
    ]


def _render_save_error(error: str, project: Project) -> Html:
    advice, label = (
        "It is all still here: download the project before you close the page.",
        "Try again",
    )
    if error == ERASED_ERROR:
        advice = "All that is left is what the Library lists, and only in this tab."
        label = "Save again"
    buttons = [
        not project.is_draft
        and h("button", "Download project", on_click=bind_args(download_project, project)),
        h("button", label, on_click=store.retry_writes),
    ]
    text = f"Your work is not being saved. {error}"
    return render_note({"text": text, "advice": advice, "severity": "critical"}, actions=buttons)


def render_missing_table_note() -> "Html | None":
    project = project_manager.current
    if not project.fingerprint:
        return None
    return render_note(
        {
            "text": f"“{project.name}” is back, with its settings and models.",
            "advice": f"The table was not stored: choose {project.table_name} again to go on. "
            + "Any other table has a project of its own.",
        }
    )


def render_table_status(project: Project, table: Upload) -> object:
    def start_new_project() -> None:
        project_manager.start_with_table(Project(generate_key()), table)

    previous = project_manager.previous_project
    new_project_note = previous and render_note(
        {"text": f"This is not the table of “{previous.name}”, so it has a new project."},
        actions=h(
            "button",
            f"Use it in “{previous.name}” instead",
            on_click=bind_args(project_manager.move_table, table, project, previous),
        ),
    )
    reopened_note = project_manager.is_reopened and render_note(
        {"text": f"This is the table of “{project.name}”, so that project is open again."},
        actions=h("button", "Start a new project with it", on_click=start_new_project),
    )
    label = "Keep this table on the device, so that it is there after a reload"
    checkbox = render_checkbox(
        label, bool(project.file), bind_args(project_manager.set_files_persisted, project)
    )
    file_error = project.file_error and render_note(
        {"text": project.file_error, "severity": "warning"}
    )
    return [new_project_note, reopened_note, h("div", checkbox), file_error]
