"""The base class of stored records: JSON fields and an optional file, under one key."""

import json

from ui.three_way_merge import merge_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ui.database import Transaction

    Fields = dict[str, Any]


class Record:
    STORE = ""  # the object store of `fields`
    FILE_STORE = ""  # the object store of `file`

    def __init__(self, key: str, fields: "Fields", file: "Any" = None) -> None:
        self.key, self.fields, self.file = key, fields, file
        self.base_text: str | None = None  # `fields` as last read or written; None if never
        self.connection_id = 0  # of the database connection that read or wrote `base_text`
        self.is_dirty = False  # has changes that no write has begun to store
        self.is_file_dirty = False
        self.is_writing = False
        self.is_erased = False  # the browser cleared it, as opposed to a user deleting it
        self.write_error = ""

    @property
    def parent_key(self) -> str:
        """The key of the record that must exist before this one is created, or "" for none."""
        return ""

    @property
    def is_pending(self) -> bool:
        return self.is_dirty or self.is_writing

    def merge_fields(
        self, base: "Fields", local: "Fields", remote: "Fields", has_new_file: bool
    ) -> "Fields":
        """Merge three versions. With `has_new_file`, subclasses take file metadata from `local`."""
        return merge_values(base, local, remote)

    def has_file_conflict(self, remote: "Fields") -> bool:
        """Return whether another tab has replaced the file from which the new one was derived."""
        return False

    def drop_optional_file(self) -> bool:
        """Drop a file that exceeds the storage quota. Return whether there was one."""
        return False

    def prepare_insert(self, text: str, transaction: "Transaction") -> str:
        """Return the JSON to insert instead of `text`."""
        return text

    def accept_stored(self, fields: "Fields", file: "Any") -> None:
        self.fields = fields
        if not self.is_file_dirty:
            self.file = file

    async def validate_file(self) -> bool:
        """Return whether the record is still usable after the browser has cleared its storage."""
        return True

    def merge_text(self, local_text: str, remote_text: str, has_new_file: bool) -> str:
        if remote_text == self.base_text:
            return local_text
        texts = (self.base_text or local_text, local_text, remote_text)
        base, local, remote = (json.loads(text) for text in texts)
        return json.dumps(self.merge_fields(base, local, remote, has_new_file))
