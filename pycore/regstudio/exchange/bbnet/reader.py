"""Parser for `.bbnet` files: dense or sparse, A48 or decimal, optionally gzipped."""

import gzip
import io
import re
import zlib
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from regstudio.base.errors import StudioError
from regstudio.exchange.bbnet import tokens
from regstudio.prediction.predictors.activations import Activation
from regstudio.prediction.predictors.network import (
    MAX_HIDDEN_LAYERS,
    MAX_PARAMETERS,
    DenseLayers,
    count_parameters,
)

# Well above the size of the largest supported network, in any layout.
MAX_FILE_BYTES = 64 * MAX_PARAMETERS
_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Header lines that do not affect the outputs.
_IGNORED_HEADER_PATTERN = re.compile(
    r"#(#.*|version|concise|layers|blocksize|density1?|seed|epochs|samples|annealseed|edges|CL|ctf)"
)


def read_bbnet(data: bytes, name: str) -> DenseLayers:
    """Parse `data` into layers. `name` identifies the file in a StudioError."""
    parser = _BbnetParser()
    for line_number, line in enumerate(io.BytesIO(_decompress_data(data, name)), 1):
        try:
            if fields := line.decode("ascii", "replace").split():
                parser.parse_line(fields[0], fields[1:])
        except ValueError as error:
            raise StudioError(f"Line {line_number} of “{name}” cannot be read: {error}.") from None
    try:
        return parser.build_layers()
    except ValueError as error:
        raise StudioError(f"“{name}” is not a complete .bbnet network: {error}.") from None


def _decompress_data(data: bytes, name: str) -> bytes:
    """Decompress `data` if it is gzipped. Raise StudioError above `MAX_FILE_BYTES`."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except gzip.BadGzipFile, zlib.error, EOFError:
            raise StudioError(f"“{name}” is damaged or cut short. Copy it again.") from None
    if len(data) > MAX_FILE_BYTES:
        raise StudioError(f"“{name}” is too large for {MAX_PARAMETERS:,} parameters, the limit.")
    return data


class _BbnetParser:
    """A line-by-line parser. Its methods raise ValueError for malformed input."""

    def __init__(self) -> None:
        self.widths: list[int] = []
        self.last_cell_ids: list[int] = []  # one per layer
        self.is_sparse = False
        self.parse_number: Callable[[str], float] = float
        self.cells: dict[int, tuple[Activation, list[float]]] = {}  # the bias, then the weights
        self.input_indices: dict[int, list[int]] = {}

    def parse_line(self, key: str, values: list[str]) -> None:
        if _IGNORED_HEADER_PATTERN.fullmatch(key):
            return
        if key.startswith("#") and not (self.cells or self.input_indices):
            self._parse_header(key, values)
        else:
            self._parse_cell(key, values)

    def _parse_cell(self, key: str, values: list[str]) -> None:
        """Parse a cell's weights (C or W line) or input indices (I list or H bitmap)."""
        if not re.fullmatch(r"[CWIH]\d{1,9}", key) or not self.widths:
            raise ValueError(f"“{key[:20]}” does not belong there in a .bbnet file")
        cell_id = int(key[1:])
        if not self.widths[0] < cell_id <= self.last_cell_ids[-1]:
            raise ValueError(f"this network computes no cell {cell_id}")
        if cell_id in (self.cells if key[0] in "CW" else self.input_indices):
            raise ValueError(f"cell {cell_id} is given twice")
        if key[0] == "H":
            self.input_indices[cell_id] = tokens.decode_bitmap("".join(values))
        elif key[0] == "I":
            self.input_indices[cell_id] = [*map(int, values)]
        elif len(values) < 2 or values[0] not in tokens.ACTIVATIONS:
            raise ValueError(
                f"a cell starts with one of {', '.join(tokens.ACTIVATIONS)} and a bias"
            )
        else:
            numbers = [*map(self.parse_number, values[1:])]
            if not all(abs(number) <= _FLOAT32_MAX for number in numbers):
                raise ValueError("it holds a weight that is not a finite number")
            self.cells[cell_id] = tokens.ACTIVATIONS[values[0]], numbers

    def _parse_header(self, key: str, values: list[str]) -> None:
        """Parse a #dense, #sparse, #coding or #dims line."""
        if key in ("#dense", "#sparse"):
            self.is_sparse = key == "#sparse"
        elif key == "#coding" and values in (["A48"], ["decimal"]):
            self.parse_number = tokens.decode_a48 if values == ["A48"] else float
        elif key == "#dims":
            self.widths = [*map(int, values)]
            self.last_cell_ids = [*accumulate(self.widths)]
            if not 2 <= len(values) <= MAX_HIDDEN_LAYERS + 2 or min(self.widths) < 1:
                raise ValueError(
                    f"#dims takes 2 to {MAX_HIDDEN_LAYERS + 2} widths, each at least 1"
                )
            if count_parameters(self.widths) > MAX_PARAMETERS:
                raise ValueError(f"the network has more than {MAX_PARAMETERS:,} parameters")
        else:
            raise ValueError(f"“{' '.join([key, *values])[:30]}” is no .bbnet header")

    def build_layers(self) -> DenseLayers:
        """Validate the parsed cells and assemble one weight matrix per layer, bias row last."""
        if not self.widths:
            raise ValueError("it has no #dims line")
        matrices = [np.zeros((a + 1, b), np.float32) for a, b in pairwise(self.widths)]
        activations: list[list[Activation]] = [[] for _ in matrices]
        for cell_id in range(self.widths[0] + 1, self.last_cell_ids[-1] + 1):
            if cell_id not in self.cells or (cell_id in self.input_indices) != self.is_sparse:
                raise ValueError(f"the lines of cell {cell_id} are missing or in the wrong layout")
            layer_index = bisect_left(self.last_cell_ids, cell_id) - 1
            activation, (bias, *weights) = self.cells[cell_id]
            width = self.widths[layer_index]
            positions = self.input_indices[cell_id] if self.is_sparse else [*range(width)]
            if any(a >= b for a, b in pairwise([-1, *positions, width])):
                raise ValueError(
                    f"the positions of cell {cell_id} do not rise from 0 to {width - 1}"
                )
            if len(weights) != len(positions):
                raise ValueError(f"cell {cell_id} has {len(weights)} weights, not {len(positions)}")
            matrices[layer_index][[*positions, width], len(activations[layer_index])] = [
                *weights,
                bias,
            ]
            activations[layer_index].append(activation)
        return DenseLayers(tuple(matrices), tuple(map(tuple, activations)))
