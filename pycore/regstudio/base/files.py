"""Reading whole files, and writing them atomically without overwriting a protected one."""

import json
import os
import re
import signal
import stat
import threading
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix


@contextmanager
def defer_sigterm() -> Iterator[None]:
    """Defer SIGTERM until the context exits, as its default action would skip `finally` blocks.

    Does nothing if a custom handler is set, or outside the main thread, which alone can set one.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGTERM, lambda signum, _: received.append(signum))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


# Private keys and approved or signed models are detected by content.
_PEM_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----\r?$", re.MULTILINE)
_MAX_HEADER_BYTES = 65_536
_MAX_APPROVAL_BYTES = 50_000_000


def is_private_key(path: Path) -> bool:
    """Return whether the first `_MAX_HEADER_BYTES` of `path` contain a PEM private key header."""
    with path.open("rb") as file:
        return bool(_PEM_PRIVATE_KEY.search(file.read(_MAX_HEADER_BYTES)))


def is_package(path: Path) -> bool:
    """Return whether `path` is a zip with a manifest, as a model or project file is."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "manifest.json" in archive.namelist()
    return False


def is_approved_or_signed(path: Path) -> bool:
    """Return whether the package at `path` has a signature or a decision. Neither is verified.

    Any decision counts: a suspension, rejection or retirement must not be lost either.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if {"manifest.json", "signature.json"} <= set(archive.namelist()):
                return True
            with archive.open("approval.json") as entry:
                history = json.loads(entry.read(_MAX_APPROVAL_BYTES))["history"]
        return any("decision" in event for event in history)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ):
        return False


PathLike = str | os.PathLike[str]

LOCK_TIMEOUT_SECONDS = 5.0
OVERWRITE_APPROVED = Fix("Overwrite it anyway", {"overwrite_approved": True})


class _CommandScope(NamedTuple):
    inputs: list[Path]
    overwrite_approved: bool


_command_scope: ContextVar[_CommandScope | None] = ContextVar("command_scope", default=None)


@contextmanager
def open_command_scope(overwrite_approved: bool = False) -> Iterator[None]:
    """Open a scope that protects registered inputs and applies `overwrite_approved` to writes."""
    token = _command_scope.set(_CommandScope([], overwrite_approved))
    try:
        yield
    finally:
        _command_scope.reset(token)


def register_input(path: PathLike) -> None:
    """Protect `path` from being overwritten. Has no effect outside a command scope."""
    if scope := _command_scope.get():
        # Tables are opened with `~` expanded, and other files without.
        scope.inputs.extend({Path(path), Path(os.path.expanduser(path))})  # noqa: PTH111


def read_file(path: PathLike) -> bytes:
    with convert_os_errors("read", path):
        return Path(path).read_bytes()


def check_not_input(path: Path) -> None:
    """Raise StudioError if `path` is a registered input of the current command."""
    scope = _command_scope.get()
    for input_path in scope.inputs if scope else ():
        if path.is_file() and input_path.is_file() and path.samefile(input_path):
            raise StudioError(f"Writing {path} would overwrite the input {input_path}.")


def check_not_package(path: Path, overwrite_approved: bool) -> None:
    """Raise StudioError if an export to `path` would replace a model file."""
    with convert_os_errors("write", path):
        if _is_guarded(path, overwrite_approved) and is_package(path):
            raise StudioError(f"{path} is a model file, not an export.", OVERWRITE_APPROVED)


def _is_guarded(path: Path, overwrite_approved: bool) -> bool:
    """Return whether `path` is a file that neither the caller nor the command may overwrite."""
    scope = _command_scope.get()
    return path.is_file() and not (overwrite_approved or (scope and scope.overwrite_approved))


def check_destination(path: Path, overwrite_approved: bool = False) -> None:
    """Raise StudioError if `write_file` would reject `path`. Also call it before a long job."""
    with convert_os_errors("write", path):
        if path.is_dir() or not path.parent.is_dir():
            raise StudioError(f"Cannot write {path}: give a file name in a directory that exists.")
        if path.suffix == ".key" or (path.is_file() and is_private_key(path)):
            raise StudioError(f"{path} names a private key, which is never overwritten.")
        check_not_input(path)
        if _is_guarded(path, overwrite_approved) and is_approved_or_signed(path):
            raise StudioError(
                f"Writing {path} would overwrite a signed model, or one with an approval decision.",
                OVERWRITE_APPROVED,
            )


def write_file(
    path: PathLike,
    data: bytes,
    *,
    overwrite_approved: bool = False,
    expected_content: bytes | None = None,
    exclusive: bool = False,
    mode: int = 0o666,
) -> None:
    """Replace `path` atomically, if `check_destination` allows it. A failure changes nothing.

    `expected_content` and `exclusive` each replace that check. For an in-place update, the file
    must still contain `expected_content`. With `exclusive`, it must not exist.
    `mode`, masked by the umask, applies to a new file; an existing file keeps its mode.
    """
    path = Path(path)

    def check_precondition() -> None:
        if exclusive:
            if os.path.lexists(path):
                raise StudioError(f"{path} exists, and is never overwritten. Use another name.")
        elif expected_content is None:
            check_destination(path, overwrite_approved)
        elif path.read_bytes() != expected_content:
            raise StudioError(
                f"Conflict: another process changed {path} after it was read, so this change was "
                "not saved. Check the file, and repeat the change."
            )

    with convert_os_errors("write", path):
        check_precondition()
        if path.exists() and not path.is_file():  # such as a pipe or /dev/null
            path.write_bytes(data)
            return
        target = path.resolve()
        with defer_sigterm(), _stage_file(target, data, mode) as staged_path, _lock_file(target):
            check_precondition()
            staged_path.replace(target)


@contextmanager
def convert_os_errors(action: str, path: PathLike) -> Iterator[None]:
    """Re-raise an OSError as a StudioError that names `action` and `path`."""
    try:
        yield
    except OSError as error:
        raise StudioError(f"Could not {action} {path}: {error.strerror}.") from error


@contextmanager
def _stage_file(target: Path, data: bytes, mode: int) -> Iterator[Path]:
    """Yield a synced temporary file beside `target`, never more permissive than the final mode."""
    staged_path = target.with_name(f".regstudio-{os.urandom(8).hex()}.part")
    if exists := target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    try:
        with open(staged_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if exists and stat.S_IMODE(staged_path.stat().st_mode) != mode:  # the umask removed bits
            staged_path.chmod(mode)
        yield staged_path
    finally:
        staged_path.unlink(missing_ok=True)


@contextmanager
def _lock_file(target: Path) -> Iterator[None]:
    """Hold a lock file for `target`. Raise StudioError after `LOCK_TIMEOUT_SECONDS`.

    As in Git, exclusive creation is used: it works across users, hosts and operating systems.
    """
    lock_path = target.with_name(f".{target.name}.lock")
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            lock_path.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise StudioError(
                    f"Conflict: another process is writing {target}. If none is running, "
                    f"delete {lock_path}."
                ) from None
            time.sleep(0.02)
    try:
        yield
    finally:
        lock_path.unlink(missing_ok=True)
