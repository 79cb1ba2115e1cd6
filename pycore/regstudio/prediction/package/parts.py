"""Serialisation of fitted structs as JSON, with each array in a raw little-endian part."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
import numpy as np

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.json_limits import check_json_integers


class ArrayReference(msgspec.Struct, forbid_unknown_fields=True):
    part: str
    dtype: Literal["float64", "float32", "int64", "int32", "int16", "int8", "uint8", "bool"]
    shape: tuple[int, ...]


def to_parts(name: str, value: object) -> dict[str, bytes]:
    """Serialise `value` as `name`.json, with its arrays in `name`/0.bin, `name`/1.bin, …"""
    arrays: dict[str, bytes] = {}

    def encode_array(item: Any) -> object:
        if isinstance(item, np.generic):
            return item.item()
        part = f"{name}/{len(arrays)}.bin"
        arrays[part] = item.astype(item.dtype.newbyteorder("<"), copy=False).tobytes()
        return ArrayReference(part, item.dtype.name, item.shape)

    return {f"{name}.json": msgspec.json.encode(value, enc_hook=encode_array), **arrays}


def from_parts[T](name: str, parts: Mapping[str, bytes], struct_type: type[T]) -> T:
    """Decode `name`.json as `struct_type`. Raise MsgspecError or KeyError if it is malformed."""
    unused_parts = dict(parts)
    check_json_integers(parts[f"{name}.json"])

    def decode_array(_: type, encoded: object) -> Array:
        reference = msgspec.convert(encoded, ArrayReference)
        # A part can be referenced only once, so a small file cannot expand into a huge model.
        data, dtype = unused_parts.pop(reference.part), np.dtype(reference.dtype).newbyteorder("<")
        check_invariant(
            math.prod(reference.shape) * dtype.itemsize == len(data),
            "a part whose size matches its shape and dtype",
        )
        values = np.frombuffer(data, dtype).reshape(reference.shape)
        check_invariant(np.isfinite(values).all(), "finite numbers")
        return values

    return msgspec.json.decode(parts[f"{name}.json"], type=struct_type, dec_hook=decode_array)
