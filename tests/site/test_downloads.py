import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from regstudio.base.errors import StudioError
from regstudio_site import downloads, pins, tools
from regstudio_site.cache import compute_sha256, get_or_create
from regstudio_site.files import to_zip

CONTENT = b"the wheel"
PIN = pins.Pin("part", "1.0", compute_sha256(CONTENT))
WHEEL_NAME = "part-1.0.whl"


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("REGSTUDIO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("REGSTUDIO_WHEELS", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def served_path(tmp_path, monkeypatch):
    """Yield the wheel's path on a loopback server that replaces `pins.PYODIDE_URL`."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(pins, "PYODIDE_URL", f"http://127.0.0.1:{server.server_port}/")
        yield tmp_path / WHEEL_NAME
        server.shutdown()


def test_download_is_cached(served_path):
    served_path.write_bytes(CONTENT)
    assert downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME) == CONTENT
    served_path.write_bytes(b"changed since")
    assert downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME) == CONTENT


def test_hash_mismatch_raises_and_is_not_cached(served_path, cache_directory):
    served_path.write_bytes(b"something else")
    with pytest.raises(StudioError, match=r"part 1\.0 is not the pinned file"):
        downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME)
    assert not cache_directory.exists()


def test_download_falls_back_to_archive_when_url_fails(served_path, monkeypatch):
    archive = to_zip({pins.ARCHIVE_DIRECTORY + WHEEL_NAME: CONTENT})
    monkeypatch.setattr(pins, "ARCHIVE", pins.Pin("archive", "1", compute_sha256(archive)))
    get_or_create(compute_sha256(archive), lambda: archive)
    assert downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME) == CONTENT


def test_configured_directory_is_the_only_source(served_path, tmp_path, monkeypatch):
    served_path.write_bytes(CONTENT)
    wheel_directory = tmp_path / "wheels"
    wheel_directory.mkdir()
    monkeypatch.setenv("REGSTUDIO_WHEELS", str(wheel_directory))
    with pytest.raises(StudioError, match=f"Could not get {WHEEL_NAME}"):
        downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME)
    (wheel_directory / WHEEL_NAME).write_bytes(CONTENT)
    assert downloads.fetch_pyodide_wheel(PIN, WHEEL_NAME) == CONTENT


def test_corrupt_cache_entry_is_recreated(cache_directory):
    get_or_create("key", lambda: b"first")
    entry = cache_directory / "store" / "key"
    entry.write_bytes(entry.read_bytes()[:-1])
    assert get_or_create("key", lambda: b"second") == b"second"


def test_cache_supports_concurrent_writers():
    content = bytes(1_000_000)
    with ThreadPoolExecutor(8) as pool:
        actual = set(pool.map(lambda _: get_or_create("key", lambda: content), range(32)))
        assert actual == {content}


def test_missing_node_raises_with_install_instructions(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StudioError, match=r"Install Node\.js"):
        tools.run_program("compile", "node", working_directory=tmp_path)
