"""Downloads of third-party dependencies, each verified against its pinned hash."""

import functools
import http.client
import io
import json
import os
import sys
import tempfile
import threading
import urllib.error
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from regstudio.base.errors import StudioError
from regstudio_site import pins, tools
from regstudio_site.cache import compute_sha256, get_or_create
from regstudio_site.files import Files, read_tar
from regstudio_site.pins import Pin

TIMEOUT_SECONDS = 20
# Stages are built concurrently. Without the lock, each thread would download pins.ARCHIVE.
_DOWNLOAD_LOCK = threading.Lock()


@functools.cache
def fetch_npm_package(pin: Pin) -> Files:
    """Return the files of the npm package `pin`."""
    spec = f"{pin.name}@{pin.version}"
    archive = _fetch_verified(
        pin, lambda: _download_with_client(pin, "npm", "pack", "--ignore-scripts", spec)
    )
    return {name.removeprefix("package/"): data for name, data in read_tar(archive).items()}


@functools.cache
def load_pyodide_lock() -> dict[str, Any]:
    return json.loads(fetch_npm_package(pins.PYODIDE)["pyodide-lock.json"])


def get_locked_pin(name: str) -> Pin:
    """Return the pin of the package `name` from Pyodide's lock file."""
    entry = load_pyodide_lock()["packages"][name]
    return Pin(name, entry["version"], entry["sha256"])


def fetch_wheel(pin: Pin) -> bytes:
    """Return the Pyodide-compatible wheel for `pin`, from PyPI or the Pyodide distribution."""
    if pin in (pins.MSGSPEC, pins.CALAMINE):
        return _fetch_from_pypi(pin, pins.WASM_PYTHON, pins.WASM_PLATFORM)
    return fetch_pyodide_wheel(pin, load_pyodide_lock()["packages"][pin.name]["file_name"])


def fetch_pyodide_wheel(pin: Pin, file_name: str) -> bytes:
    """Return the wheel `file_name` of the Pyodide distribution.

    On a cache miss, use the source in REGSTUDIO_WHEELS if set, else the first available source.
    """
    configured_source = os.environ.get("REGSTUDIO_WHEELS")

    def read_first_available() -> bytes:
        failures = []
        for source in [configured_source] if configured_source else ["pyodide", "archive"]:
            try:
                return _read_source(source, file_name)
            except (OSError, http.client.HTTPException, StudioError) as error:
                failures.append(f"\n  {source}: {error}")
        raise StudioError(
            f"Could not get {file_name}. Check the connection, or set REGSTUDIO_WHEELS to "
            '"pyodide", "archive", or a URL or directory that contains it.' + "".join(failures)
        )

    with _DOWNLOAD_LOCK:
        return _fetch_verified(pin, read_first_available)


def _read_source(source: str, file_name: str) -> bytes:
    """Read `file_name` from `source`, which is "pyodide", "archive", a URL or a directory."""
    if source == "archive":
        archive = _fetch_from_pypi(pins.ARCHIVE, pins.ARCHIVE_PYTHON, "any")
        with zipfile.ZipFile(io.BytesIO(archive)) as zip_file:
            return zip_file.read(pins.ARCHIVE_DIRECTORY + file_name)
    location = pins.PYODIDE_URL if source == "pyodide" else source
    if location.startswith(("https://", "http://")):
        url = f"{location.rstrip('/')}/{file_name}"
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            error.close()  # HTTPError wraps the open response.
            raise
    return Path(location, file_name).read_bytes()


def _fetch_from_pypi(pin: Pin, python_version: str, platform: str) -> bytes:
    """Return the wheel of `pin` for `python_version` and `platform`, downloaded with pip."""
    command = (
        *(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"),
        *("--python-version", python_version, "--platform", platform, f"{pin.name}=={pin.version}"),
    )
    return _fetch_verified(pin, lambda: _download_with_client(pin, *command))


def _download_with_client(pin: Pin, *command: str) -> bytes:
    """Run the registry client `command` and return the content of the one file it downloads.

    The client applies the user's mirror settings.
    """
    with tempfile.TemporaryDirectory() as directory:
        tools.run_program(
            f"download {pin.name} {pin.version}", *command, working_directory=Path(directory)
        )
        (path,) = Path(directory).iterdir()
        return path.read_bytes()


def _fetch_verified(pin: Pin, download: Callable[[], bytes]) -> bytes:
    """Return the content of `pin`, cached or downloaded. Raise StudioError on a hash mismatch."""

    def download_verified_file() -> bytes:
        print(f"Fetching {pin.name} {pin.version}", file=sys.stderr)
        content = download()
        if compute_sha256(content) != pin.sha256:
            raise StudioError(
                f"The download of {pin.name} {pin.version} is not the pinned file: its SHA-256 is "
                f"{compute_sha256(content)}, not {pin.sha256}. It was not used. Try another source."
            )
        return content

    return get_or_create(pin.sha256, download_verified_file)
