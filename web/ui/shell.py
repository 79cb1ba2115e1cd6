"""The shell of the studio edition: its steps, and the routing of uploads."""

import asyncio

from ui import accessibility, page_layout
from ui.jobs import job_manager
from ui.markup import Html, h
from ui.model_store import model_store
from ui.project_files import open_project
from ui.projects import project_manager
from ui.queries import Upload
from ui.widgets import action_bar, forms, project_status
from ui.workspace import get_current_step, navigate_to_step, workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# URL fragment, name, and short name for phones.
STEPS = (
    ("data", "Data", "Data"),
    ("target", "Target and features", "Target"),
    ("preprocessing", "Preprocessing", "Prepare"),
    ("model", "Model", "Model"),
    ("split", "Split and train", "Split"),
    ("review", "Review", "Review"),
    ("predict", "Predict", "Predict"),
    ("monitor", "Monitor", "Monitor"),
)
_MODEL_EXTENSIONS = ("rsmodel", "json")
_STEPS_REQUIRING_TABLE = ("target", "preprocessing", "model", "split")


async def start_shell() -> None:
    await project_manager.load_projects()
    for step in STEPS:
        await asyncio.sleep(0.05)
        _import_view(step[0])


def render_page() -> Html:
    project_manager.save_changes()  # first, so that no view shows a stale "Saved" status
    forms.rendered_errors.clear()
    step = get_current_step()
    banners = page_layout.render_banners(bool(job_manager.active_job))
    content = h(
        "main", banners, project_status.render_banners(), _render_content(step), id="step-" + step
    )
    bar = step not in (
        "predict",
        "monitor",
        "library",
        "approval",
    ) and action_bar.render_action_bar(step)
    sidebar = page_layout.render_sidebar(step, STEPS, project_status.render_save_status())
    return h("div.frame", accessibility.render_skip_link(), sidebar, h("div.work", content, bar))


def handle_upload(upload: Upload) -> "Any":
    """Open `upload` as a project, a model, or a table for the current step."""
    if upload.name.lower().endswith(".rsproject"):
        return open_project(upload)
    if upload.name.lower().rpartition(".")[2] in _MODEL_EXTENSIONS:
        navigate_to_step("approval" if get_current_step() == "approval" else "predict")
        return model_store.open_model(upload)
    if get_current_step() == "monitor":
        from ui.steps import monitor

        return monitor.handle_upload(upload)
    if get_current_step() == "predict" and model_store.selected:
        from ui.steps import predict

        return predict.handle_upload(upload)
    navigate_to_step("data")
    return project_manager.open_table(upload)


def _import_view(step: str) -> "Callable[[], object]":
    """Import the view of `step` lazily, so that compiling it does not delay the first render."""
    if step == "target":
        from ui.steps.target import render_step
    elif step == "preprocessing":
        from ui.steps.preprocessing import render_step
    elif step == "model":
        from ui.steps.model import render_step
    elif step == "split":
        from ui.steps.training import render_step
    elif step == "review":
        from ui.steps.review import render_step
    elif step == "predict":
        from ui.steps.predict import render_step
    elif step == "monitor":
        from ui.steps.monitor import render_step
    elif step == "library":
        from ui.steps.library import render_step
    elif step == "approval":
        from ui.steps.approval import render_step
    else:
        from ui.steps.data import render_step
    return render_step


def _render_content(step: str) -> object:
    if step in ("library", "approval"):
        return _import_view(step)()
    index = next((i for i, entry in enumerate(STEPS) if entry[0] == step), 0)
    name = STEPS[index][1]
    if step in _STEPS_REQUIRING_TABLE and not workspace.get_column_names():
        data_link = h("a.button.primary", "Choose a table", href="#data")
        return [
            h("h1", name, tabindex=-1),
            h("p.lead", "This step needs a table."),
            h("div", data_link),
        ]
    next_steps = STEPS[index + 1 : index + 2] if workspace.get_column_names() else ()
    return [
        _import_view(step)(),
        [h("a.button.next", f"Next: {s[1]}", href="#" + s[0]) for s in next_steps],
    ]
