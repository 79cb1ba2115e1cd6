"""Access to the page's mounted files, and caches of values that are computed from them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from regstudio.base.settings import parse_settings
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table
from regstudio.data.table import Table
from regstudio.interfaces.bridge.protocol import FileReference

# The worker mounts the files of each request here, under their keys. They are read only if needed.
MOUNT_DIRECTORY = Path("/files")


class RequestCache[T]:
    """A cache of the latest values. The oldest is released before the next one is computed."""

    def __init__(self) -> None:
        self._entries: dict[bytes, T] = {}

    def get(self, inputs: object, compute: Callable[[], T], capacity: int = 1) -> T:
        """Return the value cached for the JSON-encodable `inputs`, calling `compute` on a miss."""
        key = msgspec.json.encode(inputs, order="sorted")
        if key not in self._entries:
            while len(self._entries) >= capacity:
                del self._entries[next(iter(self._entries))]
            self._entries[key] = compute()
        return self._entries[key]

    def clear(self) -> None:
        self._entries.clear()


_table_cache: RequestCache[Table] = RequestCache()
# Caches that reference the table's rows. They are cleared to free memory for the next table.
table_dependent_caches: list[RequestCache[Any]] = []


def resolve_path(reference: FileReference) -> Path:
    return MOUNT_DIRECTORY / reference.key


def load_table(table_file: FileReference) -> Table:
    """Return the cached table. On a miss, clear `table_dependent_caches` and parse the file."""

    def read_table() -> Table:
        for cache in table_dependent_caches:
            cache.clear()
        return parse_table(
            resolve_path(table_file),
            parse_settings(ReaderOptions, table_file.reading),
            name=table_file.name,
        )

    return _table_cache.get(table_file, read_table)
