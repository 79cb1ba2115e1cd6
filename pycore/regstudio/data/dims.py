"""The header of a `#dims` table, whose rows contain inputs, an optional weight and targets."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_DIMS_LINE = re.compile(rb"#dims[\t ]+(\d{1,7})[\t ]+(\d{1,7})(?:[\t ]+([01]))?\s*")
_COUNT_LINE = re.compile(rb"#(inputs|outputs)[\t ]+(\d{1,7})\s*")


class DimsHeader(NamedTuple):
    """The column counts and names that a `#dims` header declares."""

    input_count: int
    output_count: int
    is_weighted: bool = False
    declared_names: tuple[str, ...] = ()

    @property
    def column_count(self) -> int:
        return self.input_count + int(self.is_weighted) + self.output_count

    @property
    def column_names(self) -> list[str]:
        """The declared names if complete; otherwise x1, x2, ..., weight, and y or y1, y2, ..."""
        if len(self.declared_names) == self.column_count:
            return list(self.declared_names)
        inputs = [f"x{index + 1}" for index in range(self.input_count)]
        outputs = [f"y{index + 1}" for index in range(self.output_count)]
        weight = ["weight"] if self.is_weighted else []
        return [*inputs, *weight, *(outputs if self.output_count > 1 else ["y"])]


def read_dims(lines: Iterable[bytes]) -> DimsHeader | None:
    """Parse the leading comment `lines`. Return None unless they declare inputs and outputs."""
    counts: dict[bytes, int] = {}
    is_weighted, names = False, []
    for line in lines:
        if match := _DIMS_LINE.fullmatch(line):
            counts |= {b"inputs": int(match[1]), b"outputs": int(match[2])}
            is_weighted = match[3] == b"1"
        elif match := _COUNT_LINE.fullmatch(line):
            counts[match[1]] = int(match[2])
        elif line.startswith(b"##") and b"\t" in line:
            names = line[2:].decode(errors="replace").strip().split("\t")
        elif line.strip() and not line.startswith(b"#"):
            break
    if len(counts) < 2 or not all(counts.values()):
        return None
    return DimsHeader(counts[b"inputs"], counts[b"outputs"], is_weighted, tuple(names))
