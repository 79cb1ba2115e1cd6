"""Tab state that survives a reload, and confirmation before unsaved work is lost."""

import js

from ui.jobs import job_manager
from ui.model_store import model_store
from ui.store import store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TabState:
    def __init__(self) -> None:
        # A tab's history outlives its process, and works where storage is blocked.
        state: str = js.history.state or ""
        self.project_key, _, self.interrupted_job_title = state.partition("\n")

    def save_state(self) -> None:
        if job_manager.active_job:
            self.interrupted_job_title = ""
        state = (
            model_store.project_key
            + "\n"
            + (job_manager.active_job.title if job_manager.active_job else "")
        )
        if js.history.state != state:
            js.history.replaceState(state, "")
        js.window.onbeforeunload = _confirm_unload if _has_unsaved_work() else None


def _has_unsaved_work() -> bool:
    return bool(job_manager.active_job) or store.has_unsaved_changes


def _confirm_unload(event: "Any") -> None:
    if _has_unsaved_work():  # the work may have finished since the last render
        event.preventDefault()


tab_state = TabState()
