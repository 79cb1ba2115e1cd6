"""IndexedDB, shared by all tabs.

"models" and "projects" contain JSON, "packages" each model's file, and "tables" the files of
projects that opt in to storing them. All are keyed by the model's or the project's key.
A file is a Blob, or an ArrayBuffer where the browser cannot store Blobs.
"""

import js

from ui import site
from ui.browser import create_blob, to_js
from ui.renderer import UserFacingError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Version 2 has the stores of version 1. It locks out tabs that still overwrite whole records.
DATABASE_NAME, SCHEMA_VERSION = "regression-studio", 2
if site.PREDICT_ONLY:  # isolated from studios and other predict-only sites on the same origin
    DATABASE_NAME += js.URL.new(".", js.location.href).pathname
OBJECT_STORES = ("models", "packages", "projects", "tables")
_TEXT_STORES = ("models", "projects")
QUOTA_ERROR = "The browser's storage is full."
_ERROR_MESSAGES = {
    "QuotaExceededError": QUOTA_ERROR,
    "VersionError": "A newer version of the studio has changed the browser's storage.",
}
_channel = js.BroadcastChannel.new(DATABASE_NAME)  # notifies the other tabs of every write
_subscribers: "list[Callable[[], None]]" = []
_connection: "Any" = None
_connection_id = 0
_supports_blobs = False


class Transaction:
    """Synchronous access to a read-write transaction, which an `await` would end."""

    def __init__(self, native: "Any") -> None:
        self._native = native
        self._requests = {name: _request_all_items(native, name) for name in _TEXT_STORES}

    @property
    def last_request(self) -> "Any":
        """The last read request. `get_text` and `get_texts` work once it has succeeded."""
        return self._requests[_TEXT_STORES[-1]][1]

    def get_text(self, store: str, key: str) -> "str | None":
        keys, values = self._requests[store]
        index = keys.result.indexOf(key)
        return None if index < 0 else values.result[index]

    def get_texts(self, store: str) -> "dict[str, str]":
        return _decode_items(*self._requests[store])

    def put_value(self, store: str, key: str, value: "Any") -> None:
        """Write `value`, which is text or a result of `encode_file`. None deletes the key."""
        if value is None:
            self.delete_key(store, key)
        elif error := js.glue.attempt(self._native.objectStore(store), "put", value, key).error:
            raise _create_storage_error(error)

    def delete_key(self, store: str, key: str) -> None:
        self._native.objectStore(store).delete(key)


def subscribe_to_changes(callback: "Callable[[], None]") -> None:
    """Call `callback` whenever another tab writes or the browser closes the connection."""
    _subscribers.append(callback)
    _channel.onmessage = _notify_subscribers


def get_connection_id() -> int:
    """Return a counter that increases whenever the database is reopened."""
    return _connection_id


async def read_all_stores() -> "dict[str, dict[str, Any]]":
    """Return all values by store and key. A stored file stays on disk until it is used."""
    transaction = await _begin_transaction("readonly")
    requests = {name: _request_all_items(transaction, name) for name in OBJECT_STORES}
    await _wait_for_event(transaction, "complete", "abort")
    return {name: _decode_items(*pair) for name, pair in requests.items()}


async def run_transaction(edit: "Callable[[Transaction], Any]") -> "Any":
    """Run `edit` atomically, and return its result once all its writes are on disk."""
    native = await _begin_transaction("readwrite")
    transaction = Transaction(native)
    outcome: dict[str, Any] = {}

    def run_edit(_: object) -> None:
        try:
            outcome["result"] = edit(transaction)
        except Exception as error:
            outcome["error"] = error
        # An explicit commit completes even if the page is closed.
        js.glue.attempt(native, "abort" if "error" in outcome else "commit")

    transaction.last_request.onsuccess = run_edit
    try:
        await _wait_for_event(native, "complete", "abort")
    except UserFacingError:
        if "error" not in outcome:
            raise
    finally:
        transaction.last_request.onsuccess = None  # a Python-JavaScript cycle is never collected
    if "error" in outcome:
        raise outcome["error"]
    _channel.postMessage("")
    return outcome["result"]


def _request_all_items(transaction: "Any", store: str) -> "tuple[Any, Any]":
    object_store = transaction.objectStore(store)
    return object_store.getAllKeys(), object_store.getAll()


def _decode_items(keys: "Any", values: "Any") -> "dict[str, Any]":
    return {keys.result[i]: _decode_value(values.result[i]) for i in range(keys.result.length)}


async def encode_file(value: "Any") -> "Any":
    """Return `value` (None, a Blob or an object of Blobs) in a form that the browser can store."""
    if value is None or await _can_store_blobs():
        return value
    if hasattr(value, "arrayBuffer"):
        return await value.arrayBuffer()
    files = js.Object.new()
    for part in js.Object.keys(value):
        files[part] = await value[part].arrayBuffer()
    return files


def _decode_value(value: "Any") -> "Any":
    if isinstance(value, str) or hasattr(value, "arrayBuffer"):
        return value
    if hasattr(value, "byteLength"):
        return create_blob(value)
    for part in js.Object.keys(value):
        value[part] = _decode_value(value[part])
    return value


async def _can_store_blobs() -> bool:
    """Return whether IndexedDB accepts Blobs. In WebKit's private windows it does not.

    There, a transaction never finishes if its last write is a Blob or if it is committed
    explicitly, so the probe ends with a delete and relies on auto-commit.
    """
    global _supports_blobs
    if not _supports_blobs:
        try:
            transaction = await _begin_transaction("readwrite")
            tables = transaction.objectStore("tables")
            if js.glue.attempt(tables, "put", create_blob("?"), "trial").error:
                return False
            tables.delete("trial")
            await _wait_for_event(transaction, "complete", "abort")
        except UserFacingError:
            return False
        _supports_blobs = True
    return True


async def _begin_transaction(mode: str) -> "Any":
    arguments = ("transaction", js.Array.of(*OBJECT_STORES), mode, to_js({"durability": "strict"}))
    if _connection is not None:
        attempt = js.glue.attempt(_connection, *arguments)
        if not attempt.error:
            return attempt.value
        _close_connection()
    await _open_connection()
    attempt = js.glue.attempt(_connection, *arguments)
    if attempt.error:
        raise _create_storage_error(attempt.error)
    return attempt.value


async def _open_connection() -> None:
    """Open the connection. It stays open, since only its closing signals cleared site data."""
    global _connection, _connection_id
    attempt = js.glue.attempt(js.indexedDB, "open", DATABASE_NAME, SCHEMA_VERSION)
    if attempt.error:
        raise _create_storage_error(attempt.error)
    request = attempt.value

    def create_stores(event: "Any") -> None:
        for name in () if event.oldVersion else OBJECT_STORES:
            request.result.createObjectStore(name)

    request.onupgradeneeded = create_stores
    try:
        await _wait_for_event(request, "success", "error")
    finally:
        request.onupgradeneeded = None  # a Python-JavaScript cycle is never collected
    _connection, _connection_id = request.result, _connection_id + 1
    _connection.onclose = _connection.onversionchange = _close_connection


def _close_connection(_: object = None) -> None:
    global _connection
    _connection.onclose = _connection.onversionchange = None
    _connection.close()
    _connection = None
    _notify_subscribers()


def _notify_subscribers(_: object = None) -> None:
    for callback in _subscribers:
        callback()


async def _wait_for_event(source: "Any", success_type: str, failure_type: str) -> None:
    def add_listeners(resolve: "Any", _: object) -> None:
        for event_type in (success_type, failure_type):
            source.addEventListener(event_type, resolve)

    if (await js.Promise.new(add_listeners)).type == failure_type:
        raise _create_storage_error(source.error.name if source.error else "AbortError")


def _create_storage_error(error_name: str) -> UserFacingError:
    default = "The browser does not let this page store anything."
    return UserFacingError({"message": _ERROR_MESSAGES.get(error_name, default)})
