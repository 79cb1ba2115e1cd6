"""The worker's bootstrap, which web/runtime.js calls before any library is installed."""

import gc
import importlib
import io
import struct
import sys
from collections.abc import Callable
from compression import zstd
from importlib import machinery
from pathlib import Path
from types import ModuleType
from typing import Any

import js

# Chunked decompression keeps the full bundle out of WebAssembly memory, which never shrinks.
CHUNK_BYTES = 1 << 20
# A time zone file with no transitions and one zone (RFC 8536).
UTC_ZONE_FILE = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + bytes(6) + b"UTC\0"


def prepare_interpreter(link: Callable[[str], None]) -> None:
    """Install an import hook and a UTC zone file.

    The hook calls `link` with the path of each extension module before Python loads it.
    """

    class LinkingLoader(machinery.ExtensionFileLoader):
        def create_module(self, spec: machinery.ModuleSpec) -> ModuleType:
            link(self.path)
            return super().create_module(spec)

    path_hook = machinery.FileFinder.path_hook(
        (LinkingLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, path_hook)
    sys.path_importer_cache.clear()
    # pandas looks up UTC at import. Without this file, dateutil would parse all its zones.
    zone_directory = Path("/usr/share/zoneinfo")
    zone_directory.mkdir(parents=True, exist_ok=True)
    (zone_directory / "UTC").write_bytes(UTC_ZONE_FILE)


def decompress_bundle(compressed: Any) -> Any:
    """Decompress the Zstandard data in the JavaScript buffer `compressed` into a Uint8Array."""
    content = compressed.to_bytes()
    output, offset = js.Uint8Array.new(zstd.get_frame_info(content).decompressed_size), 0
    with zstd.ZstdFile(io.BytesIO(content)) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            output.subarray(offset, offset + len(chunk)).assign(chunk)
            offset += len(chunk)
    return output


def try_call(function: Callable[..., object], *arguments: object) -> tuple[str | None, object]:
    """Call `function` and return (None, result), or (name of the missing module, None)."""
    try:
        return None, function(*arguments)
    except ModuleNotFoundError as error:
        return error.name, None


def preload_module(module_name: str) -> None:
    """Import `module_name` with garbage collection disabled."""
    # An import allocates many objects but produces almost no garbage.
    gc.disable()
    try:
        importlib.import_module(module_name)
    finally:
        gc.enable()
