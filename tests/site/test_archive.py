"""The offline zip archive, and each launcher that can run on this machine."""

import http.client
import shutil
import socket
import subprocess
import sys
import time
import zipfile

import pytest

from regstudio.interfaces.cli import main
from regstudio_site import archive

SITE_FILES = {"index.html": b"home", "docs/index.html": b"manual", "a.js": bytes(range(256)) * 9000}
# Each launcher, with the only interpreter that the test puts on PATH.
LAUNCHERS = [
    ("Start on macOS.command", "perl"),
    ("Start on Linux.sh", "python3"),
    ("launcher/serve.ps1", "pwsh"),
]


@pytest.fixture
def site_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "build_site_files", lambda _: SITE_FILES)
    monkeypatch.chdir(tmp_path)
    main(["site", "--zip"])
    with zipfile.ZipFile("regression-studio.zip") as zip_file:
        yield zip_file


def send_get_request(port, path):
    """Return the status, content type and body of the response for `path`."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.headers["Content-Type"], response.read()


def test_archive_has_fixed_port_and_crlf_windows_launcher(site_archive):
    assert site_archive.read("regression-studio/launcher/port.txt") == b"8417\n"
    assert b"127.0.0.1:8417/" in site_archive.read("regression-studio/Read me.txt")
    assert site_archive.read("regression-studio/Start on Windows.cmd").startswith(b"@echo off\r\n")


@pytest.mark.skipif(sys.platform == "win32", reason="requires a Unix shell")
@pytest.mark.parametrize(("launcher", "interpreter"), LAUNCHERS)
def test_launcher_serves_site_and_opens_browser(site_archive, tmp_path, launcher, interpreter):
    program = sys.executable if interpreter == "python3" else shutil.which(interpreter)
    if not program:
        pytest.skip(f"{interpreter} is not installed")
    for entry in site_archive.infolist():
        site_archive.extract(entry, "my files")
        (tmp_path / "my files" / entry.filename).chmod(entry.external_attr >> 16)
    root_directory, bin_directory = tmp_path / "my files/regression-studio", tmp_path / "bin"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (root_directory / "launcher/port.txt").write_text(f"{port}\r\n")

    bin_directory.mkdir()
    (bin_directory / interpreter).symlink_to(program)
    (bin_directory / "dirname").symlink_to(shutil.which("dirname"))
    url_file = tmp_path / "opened"
    for name in ("open", "xdg-open"):
        (bin_directory / name).write_text(f'#!/bin/sh\necho "$1" > "{url_file}"\n')
        (bin_directory / name).chmod(0o755)
    environment = {
        "PATH": str(bin_directory),
        "HOME": str(tmp_path),
        "BROWSER": "xdg-open",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }
    command = [program, "-NoProfile", "-File"] if interpreter == "pwsh" else []
    command.append(root_directory / launcher)

    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{port}/"
            assert url in process.stdout.readline()
            with socket.create_connection(("127.0.0.1", port)):  # Browsers open idle connections.
                assert send_get_request(port, "/?a=b") == (200, "text/html; charset=utf-8", b"home")
            assert send_get_request(port, "/docs/")[2] == b"manual"
            assert send_get_request(port, "/a.js") == (
                200,
                "text/javascript; charset=utf-8",
                SITE_FILES["a.js"],
            )
            assert send_get_request(port, "/../launcher/port.txt")[0] == 404

            second_run = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert second_run.returncode
            assert f"Port {port} is in use" in second_run.stdout + second_run.stderr
            for _ in range(200):
                if url_file.exists() and url_file.read_text():
                    break
                time.sleep(0.05)
            assert url_file.read_text().strip() == url
        finally:
            process.terminate()
