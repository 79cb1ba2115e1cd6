import json
import socket

import pytest

from regstudio.base.errors import StudioError
from regstudio.prediction.package import signing
from regstudio_site import Edition, build_site, serve_site, site
from regstudio_site.cache import compute_sha256
from regstudio_site.files import read_directory, write_directory
from regstudio_site.manual import build_manual_files
from regstudio_site.policy import CSP


@pytest.fixture(scope="module")
def files():
    return site.build_site_files()


@pytest.fixture
def site_builder(tmp_path, monkeypatch):
    """Return a function that builds a site from `contents` and returns the output directory."""

    def build_stub_site(contents):
        manifest = json.dumps({"product": site.PRODUCT_NAME, "files": list(contents)}).encode()
        monkeypatch.setattr(
            site, "build_site_files", lambda _: contents | {site.PARTS_MANIFEST: manifest}
        )
        build_site(tmp_path / "out")
        return tmp_path / "out"

    return build_stub_site


def test_build_is_reproducible(files):
    assert site.build_site_files()[site.PARTS_MANIFEST] == files[site.PARTS_MANIFEST]


def test_manifest_lists_every_file_with_hash(files):
    unlisted = (site.PARTS_MANIFEST, site.SERVICE_WORKER)
    hashes = {name: compute_sha256(files[name]) for name in files if name not in unlisted}
    assert json.loads(files[site.PARTS_MANIFEST])["files"] == hashes


def test_every_dependency_has_licence_text(files):
    parts = {part["name"]: part for part in json.loads(files[site.PARTS_MANIFEST])["parts"]}
    assert {"pyodide", "@pyscript/core", "numpy", "scipy", "pandas", "micropip"} < parts.keys()
    for name, part in parts.items():
        assert b"warrant" in files[part["licence"]].lower(), name


def test_update_waits_for_user_only_without_trusted_keys(files, tmp_path):
    assert b'"waitsForUser": true' in files[site.SERVICE_WORKER]
    signing.generate_keys(tmp_path / "k.key", tmp_path / "k.pub")
    files_with_key = site.build_site_files(Edition(trusted_keys=[tmp_path / "k.pub"]))
    assert b'"waitsForUser": false' in files_with_key[site.SERVICE_WORKER]


def test_every_page_contains_csp(files):
    for name in ["index.html", *(name for name in files if name.endswith(".html"))]:
        assert CSP.encode() in files[name], name


def test_rebuild_replaces_site_and_preserves_user_files(site_builder):
    output_directory = site_builder({"old.js": b"1", "both.js": b"1"})
    write_directory(output_directory, {"CNAME": b"mine", ".git/HEAD": b"mine"})
    site_builder({"both.js": b"2"})
    assert read_directory(output_directory).keys() == {"both.js", "CNAME", site.PARTS_MANIFEST}
    assert (output_directory / "both.js").read_bytes() == b"2"
    assert (output_directory / ".git/HEAD").read_bytes() == b"mine"


def test_failed_write_preserves_previous_site(site_builder, tmp_path):
    expected = read_directory(site_builder({"a": b"1"}))
    with pytest.raises(StudioError, match="Could not write"):
        site_builder({"a": b"2", "a/under a file": b"2"})
    assert read_directory(tmp_path / "out") == expected
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    "existing_files", [{"thesis.tex": b"..."}, {site.PARTS_MANIFEST: b'["bolt"]'}]
)
def test_build_rejects_directory_with_unrelated_files(tmp_path, existing_files):
    write_directory(tmp_path, existing_files)
    with pytest.raises(StudioError, match="not an earlier site"):
        build_site(tmp_path)
    assert read_directory(tmp_path) == existing_files


def test_serve_rejects_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(StudioError, match=f"Port {port} is in use"):
            serve_site(port)


def test_manual_renders_markdown_and_rewrites_relative_links(tmp_path):
    text = "# A & B\n## Some limits\n[a](b.md#c) [d](https://example.org/e.md)\n\n|x|\n|-|\n|1|"
    write_directory(tmp_path, {"index.md": text.encode(), "images/plot.png": b"png"})
    files = build_manual_files(tmp_path)
    page = files["index.html"].decode()
    assert files["images/plot.png"] == b"png"
    for fragment in ("<title>A &amp; B<", 'id="some-limits"', '"b.html#c"', '/e.md"', "<td>1</td>"):
        assert fragment in page
