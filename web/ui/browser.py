"""Wrappers for browser APIs, and number formatting."""

import json

import js

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NUMBER_FORMAT = js.Intl.NumberFormat.new("en-US", js.JSON.parse('{"maximumSignificantDigits": 4}'))
DOWNLOAD_URL_TTL_MS = 60_000


def to_js(value: object) -> "Any":
    return js.JSON.parse(json.dumps(value))


def create_blob(content: object, media_type: str = "application/octet-stream") -> "Any":
    return js.Blob.new(js.Array.of(content), to_js({"type": media_type}))


async def is_readable(blob: "Any") -> bool:
    """Return whether `blob` can be read. Clearing site data invalidates Blobs from IndexedDB."""
    try:
        await blob.slice(0, 1).arrayBuffer()
    except Exception:
        return False
    return True


def generate_key() -> str:
    """Return a key that is unique across tabs. crypto.randomUUID is missing on plain HTTP."""
    return js.crypto.getRandomValues(js.Uint32Array.new(3)).join("-")


def get_timestamp() -> str:
    return js.Date.new().toISOString()


def get_float_property(js_object: "Any", name: str) -> float:
    """Return a numeric property that may not fit in 32 bits, such as a size in bytes."""
    return float(js.glue.asText(js_object, name))


def mark_performance(name: str) -> None:
    if not js.performance.getEntriesByName(name).length:
        js.performance.mark(name)


def announce_message(text: str) -> None:
    """Announce `text` to screen readers."""
    js.document.getElementById("announcer").textContent = text


def download_blob(blob: "Any", name: str) -> None:
    link = js.document.createElement("a")
    link.href, link.download = js.URL.createObjectURL(blob), name
    link.click()
    js.setTimeout(js.URL.revokeObjectURL, DOWNLOAD_URL_TTL_MS, link.href)


def format_number(value: object) -> str:
    """Format a float to four significant digits. Integers and text are not rounded."""
    if not isinstance(value, float):
        return "–" if value is None else str(value)
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3e}"
    return _NUMBER_FORMAT.format(value)


def format_percent(fraction: "float | None") -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}%"


def format_byte_size(byte_count: float) -> str:
    unit, scale = next((u for u in (("GB", 1e9), ("MB", 1e6)) if byte_count >= u[1]), ("kB", 1e3))
    return f"{byte_count / scale:.1f} {unit}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
