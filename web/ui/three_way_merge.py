"""Three-way merge of JSON values."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MISSING = object()


def merge_values(base: "Any", local: "Any", remote: "Any") -> "Any":
    """Apply the difference from `base` to `local` to `remote`. `local` wins a conflict.

    Dicts are merged key by key, and all other values as a whole.
    """
    if local == base:
        return remote
    if not (isinstance(local, dict) and isinstance(remote, dict)):
        return local
    base = base if isinstance(base, dict) else {}
    merged = {}
    for key in remote | local:
        value = merge_values(*[side.get(key, _MISSING) for side in (base, local, remote)])
        if value is not _MISSING:
            merged[key] = value
    return merged


def merge_items(base: "list[Any]", local: "list[Any]", remote: "list[Any]") -> "list[Any]":
    """Apply the additions and removals from `base` to `local` to `remote`."""
    retained = [item for item in remote if item in local or item not in base]
    return retained + [item for item in local if item not in base and item not in remote]
