"""In-memory file trees, read from and written to directories and archives."""

import io
import tarfile
import zipfile
from pathlib import Path

from regstudio.base.zip_files import write_zip

Files = dict[str, bytes]
"""A mapping from relative POSIX path to file content."""

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
_INSTALLED_ROOT = _PACKAGE_DIRECTORY / "project"
PROJECT_ROOT = _INSTALLED_ROOT if _INSTALLED_ROOT.is_dir() else _PACKAGE_DIRECTORY.parents[1]
"""The directory with web/, docs/ and service-worker.js, in the wheel or else in the checkout."""


def read_directory(directory: Path) -> Files:
    """Return the files under `directory`, recursively, except hidden paths and __pycache__."""
    paths = {path.relative_to(directory): path for path in sorted(directory.rglob("*"))}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def write_directory(directory: Path, files: Files) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def prefix_paths(directory: str, files: Files) -> Files:
    return {f"{directory}/{name}": content for name, content in files.items()}


def read_zip(archive: bytes) -> Files:
    with zipfile.ZipFile(io.BytesIO(archive)) as reader:
        return {item.filename: reader.read(item) for item in reader.infolist() if not item.is_dir()}


def to_zip(files: Files) -> bytes:
    """Return `files` as a reproducible zip archive: sorted, uncompressed and without timestamps."""
    return write_zip(
        dict(sorted(files.items())), compression_level=0, modes=dict.fromkeys(files, 0o600)
    )


def read_tar(archive: bytes) -> Files:
    with tarfile.open(fileobj=io.BytesIO(archive)) as reader:
        return {item.name: file.read() for item in reader if (file := reader.extractfile(item))}
