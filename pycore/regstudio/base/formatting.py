"""Formatting of numbers and lists for messages."""

import math
from collections.abc import Iterable


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` to `digits` significant digits; in fixed point if 1e-4 <= |value| < 1e9."""
    if not math.isfinite(value) or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_bytes(byte_count: float) -> str:
    unit, scale = ("GB", 1e9) if byte_count >= 1e9 else ("MB", 1e6)
    return f"{format_number(byte_count / scale, 3)} {unit}"


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Join `items` as "a, b and c". Those beyond `max_items` are summarised as "N more"."""
    texts = [str(item) for item in items]
    if len(texts) > max_items:
        texts[max_items:] = [f"{len(texts) - max_items:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_quoted_list(items: Iterable[object], max_items: int = 8) -> str:
    return format_list((f"“{item}”" for item in items), max_items)
