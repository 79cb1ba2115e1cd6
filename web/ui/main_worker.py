"""The worker that runs the core. After any failure it is terminated and restarted."""

import asyncio

import js

from ui.browser import mark_performance
from ui.connection import WorkerConnection
from ui.renderer import renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARKS_BY_STAGE = {"tables": "table-ready", "models": "models-ready"}


class MainWorker(WorkerConnection):
    def __init__(self) -> None:
        self.ready_stage: str | None = None  # then "tables", then "models"
        self.started_event = asyncio.Event()  # set once everything has been loaded
        self.download_progress = 0.0  # fraction of the current download
        self.startup_error = ""  # empty unless start-up failed
        super().__init__(js.glue.firstWorker)

    @property
    def is_busy(self) -> bool:
        return bool(self._pending_requests and not self.startup_error)

    def restart_worker(self) -> None:
        self.terminate_worker()
        self.ready_stage, self.startup_error, self.download_progress = None, "", 0.0
        self._attach_worker(js.glue.startWorker())
        renderer.schedule_render()

    def _handle_lifecycle_message(self, message: "Any") -> None:
        kind = message.kind
        if kind == "loading":
            self.download_progress = message.loaded / message.total
        elif kind == "ready":
            self.ready_stage = message.stage
            mark_performance(_MARKS_BY_STAGE[message.stage])
            if message.stage == "models":
                self.started_event.set()
        elif kind == "failed":
            self._handle_failure(message.message)
        renderer.schedule_render()

    def _handle_memory_limit(self, last_request: "Any") -> None:
        self.restart_worker()

    def _handle_failure(self, reason: str) -> None:
        """Fail the oldest request and restart. Without one, a restart would only fail again."""
        if not (self.ready_stage and self._pending_requests):
            self.startup_error = reason
            return
        message = (
            f"Python stopped ({reason}) and has been restarted; your table and finished models "
            "are safe. The usual cause is too little memory: try fewer rows or a smaller model."
        )
        self._pending_requests[min(self._pending_requests)].reply = {"error": {"message": message}}
        self.restart_worker()


main_worker = MainWorker()
