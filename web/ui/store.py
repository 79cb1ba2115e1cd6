"""Synchronization of this tab's records with the database.

Code changes a record in memory and calls `mark_dirty`. A write merges that change into the stored
version in one transaction. A read merges the changes of other tabs into memory.
"""

import asyncio
import json

import js

from ui import database
from ui.record import Record
from ui.renderer import UserFacingError, renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

ERASED_ERROR = "The browser's storage for this site was cleared."
_RETRY_DELAYS_SECONDS = (0.1, 1, 5)


class RecordStore:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.listeners: list[Callable[[], None]] = []  # called after a read, an add or a delete
        self.loaded_event = asyncio.Event()
        self.read_error = ""
        self._record_classes: Sequence[type[Record]] = ()
        self._lock = asyncio.Lock()
        self._is_stale = True

    @property
    def error(self) -> str:
        errors = (record.write_error for record in self.records.values() if record.write_error)
        return self.read_error or next(errors, "")

    @property
    def has_unsaved_changes(self) -> bool:
        return any(record.is_pending or record.is_erased for record in self.records.values())

    async def load_records(self, *classes: "type[Record]") -> None:
        self._record_classes = classes
        database.subscribe_to_changes(self._invalidate_records)
        # A frozen tab can miss a broadcast.
        js.document.addEventListener("visibilitychange", self._invalidate_records)
        await self.sync_records()
        self.loaded_event.set()

    def add_record(self, record: Record) -> None:
        """Add `record` in memory. It is not written until it or a child record is marked dirty."""
        if record.parent_key and record.parent_key not in self.records:
            raise UserFacingError({"message": "The model's project has been deleted."})
        self.records[record.key] = record
        self._notify_listeners()

    def mark_dirty(self, record: Record, has_new_file: bool = False) -> None:
        record.is_dirty = True
        record.is_file_dirty = record.is_file_dirty or has_new_file
        parent = self.records.get(record.parent_key)
        if parent and parent.base_text is None:
            parent.is_dirty = True
        renderer.run_task(self.sync_records())
        renderer.schedule_render()

    async def save_record(self, record: Record, has_new_file: bool = False) -> None:
        """Write `record` and wait. On failure, it stays dirty and has a `write_error`."""
        self.mark_dirty(record, has_new_file)
        await self.sync_records()
        if record.key not in self.records:
            raise UserFacingError(
                {"message": "That has been deleted, so the change was not saved."}
            )

    async def delete_record(self, record: Record) -> None:
        """Delete `record` and its children, including those that this tab has not read yet."""

        def delete_stored(transaction: database.Transaction) -> None:
            for cls in self._record_classes:
                keys = [record.key] if isinstance(record, cls) else []
                if not keys and not record.parent_key:
                    texts = transaction.get_texts(cls.STORE).items()
                    others = (cls(key, json.loads(text)) for key, text in texts)
                    keys = [other.key for other in others if other.parent_key == record.key]
                for key in keys:
                    transaction.delete_key(cls.STORE, key)
                    transaction.delete_key(cls.FILE_STORE, key)

        async with self._lock:
            if record.base_text is not None:
                await database.run_transaction(delete_stored)
            self._discard_record(record)
            self._notify_listeners()
        renderer.run_task(self.sync_records())  # a failed write may fit now

    async def retry_writes(self) -> None:
        """Retry failed writes. Only this method stores erased records again."""
        async with self._lock:
            for record in self.records.values():
                if record.is_erased:
                    record.base_text, record.is_erased = None, False
                    record.is_dirty = True
        self._is_stale = True
        await self.sync_records()

    async def sync_records(self) -> None:
        async with self._lock:
            await self._write_dirty_records()
            while self._is_stale and await self._read_records():
                await self._write_dirty_records()

    def _invalidate_records(self, _: object = None) -> None:
        self._is_stale = True
        renderer.run_task(self._sync_with_retries())

    async def _sync_with_retries(self) -> None:
        """Sync with retries, since the database cannot be opened while the browser clears it."""
        await self.sync_records()
        for delay_seconds in _RETRY_DELAYS_SECONDS:
            if self.read_error:
                await asyncio.sleep(delay_seconds)
                await self.sync_records()

    async def _write_dirty_records(self) -> None:
        dirty = [r for r in self.records.values() if r.is_dirty and not r.is_erased]
        for record in sorted(dirty, key=lambda record: bool(record.parent_key)):
            parent = self.records.get(record.parent_key)
            if parent and (parent.base_text is None or parent.is_erased):
                record.write_error = parent.write_error
            else:
                await self._write_record(record)

    async def _write_record(self, record: Record) -> None:
        """Merge `record` into its stored version in one transaction."""
        parent, local_text = self.records.get(record.parent_key), json.dumps(record.fields)
        has_new_file = record.is_file_dirty

        def merge_and_write(transaction: database.Transaction) -> "str | None":
            remote_text = transaction.get_text(record.STORE, record.key)
            if remote_text is not None:
                if has_new_file and record.has_file_conflict(json.loads(remote_text)):
                    return remote_text  # The next read replaces the local version.
                text = record.merge_text(local_text, remote_text, has_new_file)
            elif record.base_text is not None or (
                parent and transaction.get_text(parent.STORE, parent.key) is None
            ):
                return None
            else:
                text = record.prepare_insert(local_text, transaction)
            transaction.put_value(record.STORE, record.key, text)
            if has_new_file or remote_text is None:
                transaction.put_value(record.FILE_STORE, record.key, file)
            return text

        record.is_writing, record.is_dirty, record.is_file_dirty = True, False, False
        stored_text = None
        try:
            needs_file = has_new_file or record.base_text is None
            file = await database.encode_file(record.file) if needs_file else None
            stored_text = await database.run_transaction(merge_and_write)
            record.write_error = ""
            # The next read loads the merged changes, or determines why the record is missing.
            self._is_stale = self._is_stale or stored_text != local_text
        except UserFacingError as error:
            record.write_error = error.details["message"]
            is_full = record.write_error == database.QUOTA_ERROR
            if is_full and has_new_file and record.drop_optional_file():
                renderer.run_task(self.sync_records())
        finally:
            record.is_writing = False
            if stored_text is None:
                record.is_dirty = True
                record.is_file_dirty = record.is_file_dirty or has_new_file
            else:
                record.base_text, record.connection_id = local_text, database.get_connection_id()

    async def _read_records(self) -> bool:
        """Merge the stored records into memory. Return whether the read succeeded."""
        self._is_stale = False
        try:
            stored = await database.read_all_stores()
        except UserFacingError as error:
            self._is_stale, self.read_error = True, error.details["message"]
            return False
        self.read_error = ""
        erased = []
        for record in list(self.records.values()):
            if record.base_text is None or record.key in stored[record.STORE]:
                continue
            # Clearing site data closes the connection, which a delete in another tab does not.
            if record.connection_id == database.get_connection_id():
                self._discard_record(record)
            elif not record.is_erased:
                record.is_erased, record.write_error = True, ERASED_ERROR
                erased.append(record)
        for cls in self._record_classes:
            for key, text in stored[cls.STORE].items():
                self._accept_stored(cls, key, text, stored[cls.FILE_STORE].get(key))
        self._notify_listeners()
        for record in erased:
            if not await record.validate_file():
                self._discard_record(record)
                self._notify_listeners()
        return True

    def _accept_stored(self, cls: "type[Record]", key: str, text: str, file: "Any") -> None:
        record = self.records.get(key)
        if record is None:
            record = self.records[key] = cls(key, json.loads(text), file)
        elif text == record.base_text:
            record.accept_stored(record.fields, file)
        elif record.is_dirty:
            merged = record.merge_text(json.dumps(record.fields), text, record.is_file_dirty)
            record.accept_stored(json.loads(merged), file)
        else:
            record.accept_stored(json.loads(text), file)
        if record.is_erased:  # another tab has stored it again
            record.is_erased, record.write_error = False, ""
        record.base_text, record.connection_id = text, database.get_connection_id()

    def _discard_record(self, record: Record) -> None:
        self.records = {
            key: other
            for key, other in self.records.items()
            if record.key not in (key, other.parent_key)
        }

    def _notify_listeners(self) -> None:
        for listener in self.listeners:
            listener()
        renderer.schedule_render()


store = RecordStore()
