"""A project's stored record: its name, its configuration, and optionally its files."""

import json

import js

from ui.browser import get_timestamp, is_readable
from ui.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ui.database import Transaction
    from ui.record import Fields

DEFAULT_PROJECT_NAME = "Untitled"


class Project(Record):
    """A project. `file` is an object of Blobs {data, validation, test} if persisted, else None."""

    STORE, FILE_STORE = "projects", "tables"

    def __init__(self, key: str, fields: "Fields | None" = None, file: "Any" = None) -> None:
        defaults: Fields = {
            "name": DEFAULT_PROJECT_NAME,
            "fingerprint": None,
            "choices": {},
            "updated": get_timestamp(),
        }
        super().__init__(key, defaults | (fields or {}), file)
        self.file_error = ""  # why the files could not be stored

    @property
    def name(self) -> str:
        return self.fields["name"]

    @property
    def fingerprint(self) -> "str | None":
        return self.fields["fingerprint"]

    @property
    def configuration(self) -> "Fields":
        """The stored result of `Workspace.get_configuration`."""
        return self.fields["choices"]

    @property
    def file_revisions(self) -> "dict[str, str]":
        """A random key for each part, which changes when that file is replaced with other rows."""
        return self.fields.get("file_revisions", {})

    @property
    def table_name(self) -> str:
        return self.configuration.get("files", {}).get("data", "")

    @property
    def is_draft(self) -> bool:
        """Whether the project has never been stored and has no pending write."""
        return self.base_text is None and not self.is_pending

    def merge_fields(
        self, base: "Fields", local: "Fields", remote: "Fields", has_new_file: bool
    ) -> "Fields":
        merged = super().merge_fields(base, local, remote, has_new_file)
        if has_new_file:
            merged["fingerprint"] = local["fingerprint"]
            merged["file_revisions"] = local.get("file_revisions", {})
            for name in ("files", "reading"):
                merged["choices"][name] = local["choices"].get(name, {})
        return merged

    def drop_optional_file(self) -> bool:
        had_file, self.file = bool(self.file), None
        if had_file:
            self.file_error = "The table could not be kept, as the browser's storage is full."
        return had_file

    def prepare_insert(self, text: str, transaction: "Transaction") -> str:
        """Append a number to the project's name if another project has the same name."""
        names = [json.loads(other)["name"] for other in transaction.get_texts(self.STORE).values()]
        fields = json.loads(text)
        name, number = fields["name"], 1
        while fields["name"] in names:
            number += 1
            fields["name"] = f"{name} {number}"
        return json.dumps(fields) if number > 1 else text

    async def validate_file(self) -> bool:
        for part in js.Object.keys(self.file) if self.file else ():
            if self.file and not await is_readable(self.file[part]):
                self.file = None
        return True
