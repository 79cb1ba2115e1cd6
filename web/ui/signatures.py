"""WebCrypto verification of model signatures against the site's trusted keys."""

import js

from ui import site
from ui.browser import to_js
from ui.renderer import UserFacingError, renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    SignedManifest = dict[str, Any]  # manifest, key and value: see the core's bridge/cards.py

_STATUS_MESSAGES = {
    "trusted": "It is signed by the trusted key “{name}”.",
    "unsigned": "It is not signed.",
    "unknown": "Its signature names the key {key}, which this site does not trust.",
    "false": "Its signature does not match its contents: it was changed after it was signed.",
    "unchecked": "Its signature cannot be checked here, as that needs a site served over HTTPS.",
}
# Not persisted, because the site's trusted keys may change between visits.
_status_cache: "dict[str, str | None]" = {}


async def verify_signature(signature: "SignedManifest | None") -> str:
    """Return the status of `signature`, which is a key of _STATUS_MESSAGES."""
    if not signature:
        return "unsigned"
    if signature["key"] not in site.TRUSTED_KEYS:
        return "unknown"
    try:
        subtle, curve = js.crypto.subtle, to_js({"name": "ECDSA", "namedCurve": "P-256"})
        spki = _to_uint8_array(site.TRUSTED_KEYS[signature["key"]]["spki"])
        key = await subtle.importKey("spki", spki, curve, False, to_js(["verify"]))
        method = to_js({"name": "ECDSA", "hash": "SHA-256"})
        manifest = js.TextEncoder.new().encode(signature["manifest"])
        is_valid = await subtle.verify(method, key, _to_uint8_array(signature["value"]), manifest)
    except Exception:
        return "unchecked"
    return "trusted" if is_valid is True else "false"


def get_signature_status(package_key: str, signature: "SignedManifest | None") -> "str | None":
    """Return the cached status for a view, or None while verification is pending."""

    async def update_cache() -> None:
        _status_cache[package_key] = await verify_signature(signature)

    if not signature:
        return "unsigned"
    if package_key not in _status_cache:
        _status_cache[package_key] = None
        renderer.run_task(update_cache())
    return _status_cache[package_key]


def describe_status(status: str, signature: "SignedManifest | None") -> str:
    key = signature["key"] if signature else ""
    return _STATUS_MESSAGES[status].format(key=key, name=site.TRUSTED_KEYS.get(key, {}).get("name"))


def get_rejection_reason(status: str, signature: "SignedManifest | None") -> str:
    """Return why this site rejects a model with this signature, or "" if it does not."""
    description = describe_status(status, signature)
    if status == "false":
        return f"This model cannot be used. {description} Get a fresh copy of it."
    if status == "trusted" or not site.REQUIRE_SIGNATURE:
        return ""
    return f"This site uses only models that a trusted key has signed. {description}"


async def enforce_signature_policy(card: "dict[str, Any]") -> None:
    """Raise UserFacingError if a predict-only site rejects the signature of `card`.

    The studio opens any intact model, because a model is reviewed before it is signed.
    """
    if site.PREDICT_ONLY and (
        reason := get_rejection_reason(await verify_signature(card["seal"]), card["seal"])
    ):
        raise UserFacingError({"message": reason})


def _to_uint8_array(numbers: "list[int]") -> "Any":
    return js.Uint8Array.new(to_js(numbers))
