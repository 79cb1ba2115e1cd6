"""Request and response messaging with one worker."""

import asyncio
import json

import js

from ui.browser import get_float_property, to_js
from ui.renderer import UserFacingError, renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    ProgressListener = Callable[[dict[str, Any]], None]

IS_PHONE = bool(js.matchMedia("(pointer: coarse)").matches)
# WebAssembly memory never shrinks. Above this size, a restart is worth its few seconds.
MAX_HEAP_BYTES = 450e6 if IS_PHONE else 1.6e9


class CancelledError(Exception):
    """The worker was terminated while the request was queued or running."""


class _PendingRequest:
    def __init__(self, listener: "ProgressListener | None") -> None:
        self.listener = listener
        self.finished_event = asyncio.Event()
        self.reply: dict[str, Any] | None = None
        self.payload: Any = None


class WorkerConnection:
    def __init__(self, worker: "Any") -> None:
        self._pending_requests: dict[int, _PendingRequest] = {}
        self._last_request_id = 0
        self.unresponsive_seconds = 0
        self._attach_worker(worker)

    async def send_request(
        self,
        operation: str,
        arguments: "dict[str, Any]",
        files: "dict[str, Any]",
        listener: "ProgressListener | None" = None,
        stop_url: "str | None" = None,
    ) -> "Any":
        """Return the handler's response, with a Uint8Array for bytes. `files` are Blobs by key."""
        self._last_request_id += 1
        pending = self._pending_requests[self._last_request_id] = _PendingRequest(listener)
        request = {
            "operation": operation,
            "arguments": arguments,
            "memory_gb": getattr(js.navigator, "deviceMemory", None),
            "phone": IS_PHONE,
        }
        message = to_js({"id": self._last_request_id, "blobs": {}, "stop": stop_url})
        message.request = json.dumps(request)
        for key, blob in files.items():
            message.blobs[key] = blob
        self._worker.postMessage(message)
        await pending.finished_event.wait()
        if pending.reply is None:
            raise CancelledError
        if "error" in pending.reply:
            raise UserFacingError(pending.reply["error"])
        result = pending.reply["result"]
        return (result, pending.payload) if "with_file" in pending.reply else result

    def tick_watchdog(self) -> None:
        """Count a second without a reply. A browser can kill a worker without any event."""
        self.unresponsive_seconds = self.unresponsive_seconds + 1 if self._pending_requests else 0

    def terminate_worker(self) -> None:
        self._worker.terminate()
        cancelled, self._pending_requests = self._pending_requests, {}
        for pending in cancelled.values():
            pending.finished_event.set()

    def _attach_worker(self, worker: "Any") -> None:
        self._worker, self.unresponsive_seconds = worker, 0
        worker.listen(self._handle_message)

    def _handle_message(self, message: "Any") -> None:
        self.unresponsive_seconds = 0
        if message.kind not in ("progress", "reply"):
            self._handle_lifecycle_message(message)
        elif pending := self._pending_requests.get(message.id):
            if message.kind == "reply":
                self._complete_request(pending, message)
                renderer.schedule_render()
            elif pending.listener:
                pending.listener(json.loads(message.json))
                renderer.render_progress()

    def _complete_request(self, pending: _PendingRequest, message: "Any") -> None:
        del self._pending_requests[message.id]
        reply = pending.reply = json.loads(message.json)
        pending.payload = message.payload
        pending.finished_event.set()
        if "restart" in reply or (
            pending.listener and get_float_property(message, "heap") > MAX_HEAP_BYTES
        ):
            self._handle_memory_limit(pending)

    def _handle_lifecycle_message(self, message: "Any") -> None:
        """Handle a "loading", "ready" or "failed" message."""
        raise NotImplementedError

    def _handle_memory_limit(self, last_request: _PendingRequest) -> None:
        """Handle a worker that replied to `last_request` but has too little memory to continue."""
        raise NotImplementedError
