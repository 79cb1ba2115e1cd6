"""A cache of downloads and compiled bundles, outside the checkout and shared between builds."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import platformdirs

from regstudio.base.files import write_file


def get_cache_directory() -> Path:
    return Path(os.environ.get("REGSTUDIO_CACHE") or platformdirs.user_cache_dir("regstudio"))


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def compute_fingerprint(files: Mapping[str, bytes]) -> str:
    """Return a SHA-256 digest of the names and contents of `files`, independent of their order."""
    return compute_sha256(
        repr(sorted((name, compute_sha256(data)) for name, data in files.items())).encode()
    )


def get_or_create(key: str, create: Callable[[], bytes]) -> bytes:
    """Return the content cached under `key`. On a cache miss, call `create` and store the result.

    An entry starts with the hash of its content, so a corrupt entry is recreated. Entries are
    written atomically, so builds can run concurrently.
    """
    entry_path = get_cache_directory() / "store" / key
    if entry_path.is_file():
        digest, _, content = entry_path.read_bytes().partition(b"\n")
        if digest == compute_sha256(content).encode():
            return content
    content = create()
    entry_path.parent.mkdir(parents=True, exist_ok=True)
    write_file(entry_path, compute_sha256(content).encode() + b"\n" + content)
    return content
