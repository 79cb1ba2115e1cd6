"""The site as a zip archive, with launchers for a computer without a network or web server."""

import stat
from pathlib import Path

from regstudio.base.files import check_destination, write_file
from regstudio.base.zip_files import write_zip
from regstudio_site.editions import STUDIO_EDITION, Edition
from regstudio_site.files import Files, prefix_paths, read_directory
from regstudio_site.policy import get_media_type
from regstudio_site.site import build_site_files

ROOT_DIRECTORY = "regression-studio"
# Never change these: browser storage is scoped to the origin, which includes the port.
PORTS = {"studio": 8417, "predict": 8418}
_LAUNCHER_DIRECTORY = Path(__file__).with_name("launchers")


def build_archive(path: Path, edition: Edition = STUDIO_EDITION) -> None:
    """Write a zip archive of the site and its launchers to `path`."""
    check_destination(path)
    site_files = build_site_files(edition)
    files = prefix_paths("site", site_files) | _build_launchers(site_files, PORTS[edition.name])
    entries = dict(sorted(prefix_paths(ROOT_DIRECTORY, files).items()))
    modes = {
        name: stat.S_IFREG | (0o755 if name.endswith((".sh", ".command")) else 0o644)
        for name in entries
    }
    write_file(path, write_zip(entries, compression_level=6, modes=modes))


def _build_launchers(site_files: Files, port: int) -> Files:
    """Return the launcher scripts and their configuration for serving `site_files` on `port`."""
    # Git may have converted the line endings. cmd.exe requires CRLF, and Unix shells require LF.
    sources = {
        name: text.replace(b"\r\n", b"\n")
        for name, text in read_directory(_LAUNCHER_DIRECTORY).items()
    }
    return {
        "Read me.txt": sources["read-me.txt"].replace(b"{port}", b"%d" % port),
        "Start on Windows.cmd": sources["start.cmd"].replace(b"\n", b"\r\n"),
        "Start on macOS.command": sources["start.sh"],
        "Start on Linux.sh": sources["start.sh"],
        "launcher/port.txt": b"%d\n" % port,
        "launcher/files.txt": "".join(
            f"{name}\t{get_media_type(name)}\n" for name in site_files
        ).encode(),
    } | {f"launcher/{name}": sources[name] for name in sources if name.startswith("serve.")}
