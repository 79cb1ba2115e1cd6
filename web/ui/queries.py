"""Cached requests from views to the core. A response triggers a new render."""

import json

from ui.connection import CancelledError, WorkerConnection
from ui.main_worker import main_worker
from ui.renderer import UserFacingError, renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Concatenate, Generic, TypeVar

    from regstudio.interfaces.bridge.protocol import FileReference
    from ui.connection import ProgressListener

    Request = TypeVar("Request", bound=Mapping[str, object])
    Response = TypeVar("Response")
else:
    # MicroPython has no `typing`. Each of these base classes evaluates to `object`.
    Request = Response = None
    FileReference, Generic = object, {Response: object, (Request, Response): object}


class Upload(FileReference):
    """An uploaded file and its reader options."""

    def __init__(self, key: str, name: str, blob: "Any", reading: "Any" = None) -> None:
        self.key, self.name, self.blob = key, name, blob
        self.reading: dict[str, Any] = reading or {}

    def create_snapshot(self) -> "Upload":
        return Upload(self.key, self.name, self.blob, json.loads(json.dumps(self.reading)))


def serialize_request(arguments: "Mapping[str, object]") -> "tuple[dict[str, Any], dict[str, Any]]":
    """Return a deep copy with a reference for each Upload, and the referenced Blobs by key."""
    files = {}

    def serialize_value(value: "Any") -> "Any":
        if isinstance(value, Upload):
            files[value.key] = value.blob
            return [value.key, value.name, serialize_value(value.reading)]
        if isinstance(value, dict):
            return {name: serialize_value(item) for name, item in value.items()}
        return [serialize_value(item) for item in value] if isinstance(value, list) else value

    return serialize_value(arguments), files


class QueryState(Generic[Response]):
    """The state of a query. While `is_pending`, `value` is stale and must be marked as such."""

    def __init__(self, operation: str) -> None:
        self.value: Response | None = None
        self.error: dict[str, Any] | None = None
        self.is_pending = False
        self._operation = operation
        self._latest_request: Any = (None, None)

    @property
    def current_value(self) -> "Response | None":
        return None if self.is_pending else self.value

    def set_request(self, arguments: "Mapping[str, object]") -> None:
        request = serialize_request(arguments)
        if request[0] != self._latest_request[0]:
            self._latest_request, self.error = request, None
            if not self.is_pending:
                self.is_pending = True
                renderer.run_task(self._fetch_response())

    async def _fetch_response(self) -> None:
        """Send one request at a time. Requests that are superseded meanwhile are never sent."""
        while self.is_pending:
            request, response, details = self._latest_request, None, None
            try:
                response = await main_worker.send_request(self._operation, *request)
            except CancelledError:
                continue
            except UserFacingError as error:
                details = error.details
            self.value = response
            if request is self._latest_request:
                self.error, self.is_pending = details, False
            renderer.schedule_render()


_query_states: "dict[str, QueryState[Any]]" = {}


class Operation(Generic[Request, Response]):
    """A worker operation. `declaration` is its signature for mypy, and its name at run time."""

    def __init__(self, declaration: "Callable[Concatenate[Request, ...], Response]") -> None:
        self._name = str(declaration)

    def get_query_state(self, request: "Request") -> "QueryState[Response]":
        """Return the state of the latest query. `request` is sent only if it has changed."""
        if self._name not in _query_states:
            _query_states[self._name] = QueryState(self._name)
        _query_states[self._name].set_request(request)
        return _query_states[self._name]

    def clear_query(self) -> None:
        """Discard the latest response, so that no view shows it as a placeholder."""
        _query_states.pop(self._name, None)

    async def send_request(self, request: "Request") -> "Response":
        """Send `request` to the main worker, and again if that worker is restarted meanwhile."""
        message = serialize_request(request)
        while True:
            try:
                return await main_worker.send_request(self._name, *message)
            except CancelledError:
                continue

    async def send_to_worker(
        self,
        worker: WorkerConnection,
        request: "Request",
        listener: "ProgressListener | None" = None,
        stop_url: "str | None" = None,
    ) -> "Response":
        """Send `request` once. Raise CancelledError if `worker` is terminated."""
        arguments, files = serialize_request(request)
        return await worker.send_request(self._name, arguments, files, listener, stop_url)


def clear_queries() -> None:
    _query_states.clear()
