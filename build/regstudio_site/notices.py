"""The third-party dependencies of a site, and their licence notices."""

import re
from pathlib import Path

from regstudio_site import pins
from regstudio_site.cache import get_or_create
from regstudio_site.downloads import fetch_npm_package, fetch_wheel
from regstudio_site.editions import Edition
from regstudio_site.files import Files, read_directory, read_zip
from regstudio_site.pins import Pin
from regstudio_site.stages import list_stages

_NPM_PINS = (pins.PYODIDE, pins.PYSCRIPT, pins.MICROPYTHON, pins.PLOTLY, pins.IDIOMORPH)
_NOTICE_PATTERN = re.compile(r"(^|/)(licen[cs]e|copying|notice)[^/]*(?<!\.py)$", re.IGNORECASE)
# Notices that are missing from a download, in one subdirectory per dependency.
_LICENSE_DIRECTORY = Path(__file__).with_name("licences")


def list_dependencies(edition: Edition) -> list[Pin]:
    """Return the pins of all npm packages and wheels that `edition` ships."""
    return [
        *_NPM_PINS,
        *(
            pin
            for stage in list_stages(edition)
            for pin in stage.libraries + stage.installed_wheels
        ),
    ]


def get_notice_path(pin: Pin) -> str:
    return f"licences/{_get_short_name(pin)}.txt"


def build_notice_files(edition: Edition) -> Files:
    return {get_notice_path(pin): _build_notice(pin) for pin in list_dependencies(edition)}


def _get_short_name(pin: Pin) -> str:
    return pin.name.removeprefix("@").partition("/")[0]


def _build_notice(pin: Pin) -> bytes:
    """Return the licence notices in the download of `pin`, followed by its vendored notices."""

    def extract_notices() -> bytes:
        files = fetch_npm_package(pin) if pin in _NPM_PINS else read_zip(fetch_wheel(pin))
        return _join_notices({name: files[name] for name in files if _NOTICE_PATTERN.search(name)})

    title = f"{pin.name} {pin.version}\n".encode()
    vendored_notices = _join_notices(read_directory(_LICENSE_DIRECTORY / _get_short_name(pin)))
    return title + get_or_create(f"{pin.sha256}-notices", extract_notices) + vendored_notices


def _join_notices(texts: Files) -> bytes:
    return b"".join(f"\n===== {name} =====\n\n".encode() + text for name, text in texts.items())
