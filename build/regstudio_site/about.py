"""The site's inventory: the about.html page and the machine-readable parts.json."""

import dataclasses
import json
from html import escape

import regstudio
from regstudio_site import notices
from regstudio_site.cache import compute_fingerprint, compute_sha256
from regstudio_site.editions import Edition
from regstudio_site.files import Files
from regstudio_site.policy import CSP

PRODUCT_NAME = "Regression Studio"
ABOUT_PAGE = "about.html"
PARTS_MANIFEST = "parts.json"


def render_about_page(files: Files, edition: Edition) -> bytes:
    """Return about.html, rendered from its template in `files`."""
    listed_files = {name: files[name] for name in sorted(files) if name != ABOUT_PAGE}
    placeholders = {
        "csp": CSP,
        "version": regstudio.__version__,
        "edition": edition.name,
        "build": compute_fingerprint(files)[:12],
        "parts": "".join(
            _render_row(pin.name, notices.get_notice_path(pin), pin.version, pin.sha256)
            for pin in notices.list_dependencies(edition)
        ),
        "files": "".join(
            _render_row(name, name, f"{len(content):,}", compute_sha256(content))
            for name, content in listed_files.items()
        ),
    }
    page = files[ABOUT_PAGE].decode()
    for name, text in placeholders.items():
        page = page.replace("{{" + name + "}}", text)
    return page.encode()


def build_parts_manifest(files: Files, edition: Edition) -> bytes:
    """Return parts.json, which lists the dependencies and the SHA-256 of each of `files`."""
    manifest = {
        "product": PRODUCT_NAME,
        "version": regstudio.__version__,
        "edition": edition.name,
        "parts": [
            dataclasses.asdict(pin) | {"licence": notices.get_notice_path(pin)}
            for pin in notices.list_dependencies(edition)
        ],
        "files": {name: compute_sha256(files[name]) for name in sorted(files)},
    }
    return json.dumps(manifest, indent=1).encode()


def _render_row(name: str, url: str, detail: str, digest: str) -> str:
    link = f'<a href="{escape(url)}">{escape(name)}</a>'
    return f"\n<tr><td>{link}</td><td>{escape(detail)}</td><td><samp>{digest}</samp></td></tr>"
