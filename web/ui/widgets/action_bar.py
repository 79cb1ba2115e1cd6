"""The action bar: the Train button, or the progress of the running job."""

from ui import catalogue
from ui.jobs import TrainingJob, job_manager
from ui.main_worker import main_worker
from ui.markup import Html, h
from ui.renderer import renderer
from ui.widgets import forms
from ui.widgets.controls import render_select_field
from ui.widgets.notes import render_error, render_note
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STEP_BY_GROUP = {
    "reading": "data",
    "target_options": "target",
    "preprocessing": "preprocessing",
    "search": "model",
}


def render_action_bar(step: str) -> "Html | None":
    if job_manager.active_job:
        return _render_container(
            _render_job_note(job_manager.active_job), _render_progress(job_manager.active_job)
        )
    if not workspace.get_column_names():
        return None
    model_choices = [(family["id"], family["name"]) for family in workspace.target_kind["models"]]
    actions = h(
        "div.actions",
        step != "target" and render_target_select(),
        step != "model"
        and render_select_field(
            "model", "Model", model_choices, workspace.model_id, workspace.set_model
        ),
        h(
            "button.primary",
            "Train",
            id="train",
            on_click=job_manager.start_training,
            disabled=not workspace.target,
        ),
    )
    return _render_container(_render_training_error(step), actions)


def render_target_select() -> Html:
    choices = [(name, name) for name in workspace.get_column_names()]
    placeholder = [] if workspace.target else [("", "Choose a column")]
    return render_select_field(
        "target", "Target", placeholder + choices, workspace.target, workspace.set_target
    )


def _render_container(*content: object) -> Html:
    return h("section.bar", h("div.stack.tight", content), id="bar", aria_label="Actions")


def _render_training_error(step: str) -> "Html | None":
    """Render the training error, unless a form field has already rendered it."""
    error = job_manager.get_training_error()
    if not error or error in forms.rendered_errors:
        return None
    option_step = _find_option_step(error.get("option"))
    link = option_step not in (None, step) and h("a", "Show the setting", href=f"#{option_step}")
    return render_error(error, actions=link)


def _find_option_step(option: "Any") -> "str | None":
    if option in (None, "target"):
        return None
    for name, fields in catalogue.declarations["groups"].items():
        if any(field["name"] == option for field in fields):
            return _STEP_BY_GROUP.get(name, "split")
    return "model"


def _render_job_note(job: TrainingJob) -> "Html | None":
    if job.is_stalled:
        text = "Python has not reported for a while. One step of a large fit can take minutes."
        advice = "If nothing moves, press Cancel and train again; finished models are safe."
    elif job.is_table_replaced:
        text = f"This job goes on with {job.table_file.name}."
        advice = "Wait for it, or press Cancel to go on with the new table."
    else:
        return None
    return h("div", render_note({"text": text, "advice": advice}), data_news=True)


def _render_progress(job: TrainingJob) -> Html:
    stop_button = job.is_searching and h(
        "button", "Keep best", on_click=job.stop_search, disabled=job.is_stopping
    )
    cancel_button = h("button", "Cancel", id="cancel", on_click=job_manager.cancel_job)
    return h(
        "div.actions", h("div.job", _render_job_status(), id="progress"), stop_button, cancel_button
    )


def _render_job_status() -> object:
    if not (job := job_manager.active_job):
        return None
    text = job.status_text if main_worker.ready_stage else "Waiting for Python to start"
    text = "Stopping" if job.is_stopping and job.is_searching else text
    cores_text = job.worker_count > 1 and f" · on {job.worker_count} cores"
    return [
        h("span", h("strong", job.title), " · ", text, cores_text),
        h("progress", value=job.progress, aria_label="Progress"),
    ]


renderer.progress_view = _render_job_status
