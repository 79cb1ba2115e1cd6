"""Limits on JSON input, checked before decoding."""

import re

import numpy as np

from regstudio.base.arrays import check_invariant

MAX_JSON_DEPTH = 32
# Upper bound on decoded size: "[]," decodes to a list of about 20 times its length in bytes.
BYTES_PER_CHARACTER = 30
# The closing quote is optional, so that an unterminated string is not rescanned repeatedly.
_STRING_LITERAL = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LONG_INTEGER = re.compile(rb"(?<![0-9.])[0-9]{19}")
_NON_BRACKET_BYTES = bytes(set(range(256)) - set(b"[]{}"))


def check_json_depth(text: bytes, max_depth: int = MAX_JSON_DEPTH) -> None:
    """Raise ValueError if `text` is nested deeper than `max_depth`.

    The decoder is recursive, and a stack overflow terminates the browser's worker.
    """
    brackets = np.frombuffer(
        _STRING_LITERAL.sub(b"", text).translate(None, _NON_BRACKET_BYTES), np.uint8
    )
    deltas = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    depth = deltas.cumsum(dtype=np.int32).max(initial=0)
    check_invariant(depth <= max_depth, f"JSON nested at most {max_depth} deep")


def check_json_integers(text: bytes) -> None:
    """Raise ValueError if `text` has an integer of more than 18 digits.

    Python integers are unbounded, but NumPy integers and floats overflow.
    """
    check_invariant(
        not _LONG_INTEGER.search(_STRING_LITERAL.sub(b"", text)), "integers of at most 18 digits"
    )
