"""Fitted values as Python expressions. Strings go through `repr`, so they cannot inject code."""

import base64
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.exchange.exporters.standalone import unpack_array

LINE_WIDTH = 100
# Larger arrays are compressed: as literals, they would be slow to load and too long to read.
MAX_INLINE_ARRAY_SIZE = 200


def walk_structs(value: object) -> Iterator[msgspec.Struct]:
    """Yield every struct in `value`, at any depth."""
    if isinstance(value, msgspec.Struct):
        yield value
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        for item in value:
            yield from walk_structs(item)


def format_module_alias(module_name: str) -> str:
    """Return the variable that holds the embedded module `module_name` in an exported file."""
    return "_".join(module_name.split(".")[1:])


def format_reference(definition: Callable[..., object]) -> str:
    """Return the expression for a class or function of the core in an exported file."""
    return f"{format_module_alias(definition.__module__)}.{definition.__name__}"


class LiteralFormatter:
    """A formatter that collects large arrays in `packed_arrays` and refers to them as ARRAYS[n]."""

    def __init__(self) -> None:
        self.packed_arrays: list[str] = []

    def format_value(self, value: Any, depth: int = 0) -> str:
        """Return a Python expression for `value`, indented for nesting `depth`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Array):
            return self._format_array(value, depth)
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value).items()
            items = [f"{name}={self.format_value(item, depth + 1)}" for name, item in fields]
            return _format_container(f"{format_reference(type(value))}(", items, ")", depth)
        if isinstance(value, dict):
            items = [
                f"{self.format_value(key)}: {self.format_value(item, depth + 1)}"
                for key, item in value.items()
            ]
            return _format_container("{", items, "}", depth)
        if isinstance(value, tuple | list):
            start, end = "()" if isinstance(value, tuple) else "[]"
            return _format_container(
                start, [self.format_value(item, depth + 1) for item in value], end, depth
            )
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        return repr(value)

    def _format_array(self, array: Array, depth: int) -> str:
        """Return a literal for a small `array`, or else pack it and return a reference."""
        if 0 < array.size <= MAX_INLINE_ARRAY_SIZE:
            return f"np.array({self.format_value(array.tolist(), depth)}, {array.dtype.name!r})"
        dtype = array.dtype.newbyteorder("<")
        text = base64.encodebytes(zlib.compress(array.astype(dtype).tobytes(), 1)).decode()
        arguments = f'{dtype.str!r}, {array.shape}, """\n{text}"""'
        self.packed_arrays.append(f"{format_reference(unpack_array)}({arguments})")
        return f"ARRAYS[{len(self.packed_arrays) - 1}]"


def _format_container(start: str, items: list[str], end: str, depth: int) -> str:
    """Join `items` between the delimiters `start` and `end`, wrapping long lines."""
    line = ", ".join(items) + ("," if start == "(" and len(items) == 1 else "")
    if len(line) < LINE_WIDTH - 30 - 4 * depth and "\n" not in line:
        return start + line + end
    indent, lines = "    " * (depth + 1), [""]
    for item in items:
        # Tuple and list items share lines up to `LINE_WIDTH`; struct fields and dict items do not.
        if lines[-1] and (start not in "([" or len(indent + lines[-1] + item) > LINE_WIDTH - 2):
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n".join([start, *(indent + line.rstrip() for line in lines), "    " * depth + end])
