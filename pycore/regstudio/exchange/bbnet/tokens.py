"""The encoding of activations and numbers in a `.bbnet` file."""

import re
import struct

from regstudio.prediction.predictors.activations import Activation

ACTIVATIONS: dict[str, Activation] = {
    "SIG": "sigmoid",
    "TANH": "tanh",
    "RSLOG": "rslog",
    "SWISH": "swish",
    "ESIG": "esig",
    "MSIG": "msig",
    "EMSIG": "emsig",
    "BELL": "bell",
    "LINEAR": "linear",
}
ACTIVATION_TOKENS = {activation: name for name, activation in ACTIVATIONS.items()}

_A48_PATTERN = re.compile(r"[0-3]?[0-o]{1,5}")
_FLOAT32, _UINT32 = struct.Struct("<f"), struct.Struct("<I")


def encode_a48(value: float) -> str:
    """Encode the float32 bits of `value` in base 64, with digits from ASCII 48 ("0") upward."""
    (bits,) = _UINT32.unpack(_FLOAT32.pack(value or 0.0))
    digits = bytes(48 + (bits >> shift & 63) for shift in range(30, -1, -6))
    return digits.lstrip(b"0").decode() or "0"


def decode_a48(token: str) -> float:
    """Return the float32 value of an A48 `token`. Raise ValueError if it is malformed."""
    if not _A48_PATTERN.fullmatch(token):
        raise ValueError(f"“{token[:20]}” is not an A48 number")
    bits = 0
    for digit in token.encode():
        bits = bits << 6 | digit - 48
    return _FLOAT32.unpack(_UINT32.pack(bits))[0]


def decode_bitmap(token: str) -> list[int]:
    """Return the indices of the set bits. Each character holds four, least significant first."""
    if not re.fullmatch(r"[0-?]*", token):
        raise ValueError(f"“{token[:20]}” is not a bitmap")
    return [4 * i + bit for i, c in enumerate(token.encode()) for bit in range(4) if c >> bit & 1]
