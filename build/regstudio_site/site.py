"""Assembly of the site, and atomic replacement of the output directory."""

import json
import shutil
import tempfile
from pathlib import Path

from regstudio.base.errors import StudioError
from regstudio.base.files import check_not_input, defer_sigterm
from regstudio_site import notices
from regstudio_site.about import (
    ABOUT_PAGE,
    PARTS_MANIFEST,
    PRODUCT_NAME,
    build_parts_manifest,
    render_about_page,
)
from regstudio_site.cache import compute_fingerprint, compute_sha256
from regstudio_site.editions import STUDIO_EDITION, Edition
from regstudio_site.files import PROJECT_ROOT, Files, prefix_paths, write_directory
from regstudio_site.manual import build_manual_files
from regstudio_site.page import build_page_files
from regstudio_site.policy import CSP, get_media_type
from regstudio_site.runtime import build_runtime_files

SERVICE_WORKER = "service-worker.js"


def build_site(output_directory: Path, edition: Edition = STUDIO_EDITION) -> None:
    """Write the static site to `output_directory`, which must be new, empty or a previous site."""
    output_directory = output_directory.resolve()
    try:
        previous_files = _list_previous_files(output_directory)
        for path in previous_files:
            check_not_input(path)
        files = build_site_files(edition)
        with defer_sigterm():
            _replace_directory(output_directory, previous_files, files)
    except OSError as error:
        raise StudioError(f"Could not write the site to {output_directory}: {error}") from error


def build_site_files(edition: Edition = STUDIO_EDITION) -> Files:
    """Return all files of the site for `edition`."""
    files = (
        build_page_files(edition)  # First, to fail early on an invalid model or key.
        | prefix_paths("runtime", build_runtime_files(edition))
        | prefix_paths("docs", build_manual_files(PROJECT_ROOT / "docs"))
        | notices.build_notice_files(edition)
    )
    files[ABOUT_PAGE] = render_about_page(files, edition)
    files[PARTS_MANIFEST] = build_parts_manifest(files, edition)
    # Users must not be able to postpone indefinitely an update that revokes a model or a key.
    files[SERVICE_WORKER] = build_service_worker(
        files, not (edition.packages or edition.trusted_keys)
    )
    return files


def build_service_worker(files: Files, waits_for_user: bool = True) -> bytes:
    """Return the service worker's script, prefixed with the manifest of `files`.

    If `waits_for_user` is false, an update also activates once every tab has closed.
    """
    source = (PROJECT_ROOT / SERVICE_WORKER).read_bytes()
    build_info = {
        "id": compute_fingerprint(files | {SERVICE_WORKER: source})[:16],
        "csp": CSP,
        "waitsForUser": waits_for_user,
        "files": {
            name: {"sha256": compute_sha256(files[name]), "type": get_media_type(name)}
            for name in sorted(files)
        },
    }
    return f"const BUILD = {json.dumps(build_info)};\n\n".encode() + source


def _list_previous_files(output_directory: Path) -> set[Path]:
    """Return the files of the previous build in `output_directory`.

    Raise StudioError if the directory is not empty and contains no previous build.
    """
    if not output_directory.exists() or not any(output_directory.iterdir()):
        return set()
    try:
        manifest = json.loads((output_directory / PARTS_MANIFEST).read_bytes())
        if manifest["product"] == PRODUCT_NAME:
            return {
                output_directory / name
                for name in (*manifest["files"], PARTS_MANIFEST, SERVICE_WORKER)
            }
    except FileNotFoundError, ValueError, LookupError, TypeError:
        pass
    raise StudioError(
        f"{output_directory} is not empty and not an earlier site. Use a new or empty directory."
    )


def _replace_directory(output_directory: Path, previous_files: set[Path], files: Files) -> None:
    """Write `files` to a staging directory and swap it in, preserving files that the user added."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=output_directory.parent, prefix=f".{output_directory.name}-"
    ) as temp_dir:
        staging_path, backup_path = (Path(temp_dir, "new"), Path(temp_dir, "old"))
        shutil.copytree(
            output_directory,
            staging_path,
            symlinks=True,
            ignore=lambda parent, names: [n for n in names if Path(parent, n) in previous_files],
        )
        write_directory(staging_path, files)
        try:
            output_directory.rename(backup_path)
            staging_path.rename(output_directory)
        finally:
            if not output_directory.exists():
                backup_path.rename(output_directory)
