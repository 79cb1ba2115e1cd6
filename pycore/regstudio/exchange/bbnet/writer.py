"""Writer for `.bbnet` files. The format has no scaling, so that is folded into the weights."""

import gzip
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.files import PathLike, write_file
from regstudio.exchange.bbnet import tokens
from regstudio.exchange.bbnet.reader import read_bbnet
from regstudio.prediction.predictors.activations import ACTIVATIONS, group_activations
from regstudio.prediction.predictors.network import DenseLayers

VERIFICATION_ROW_COUNT, ROUND_TRIP_TOLERANCE = 1_000, 1e-3


class BbnetExport(NamedTuple):
    data: bytes
    max_difference: float  # the maximum absolute output error after a round trip

    def save_file(self, path: PathLike) -> None:
        is_gzip = str(path).endswith(".gz")
        write_file(path, gzip.compress(self.data, mtime=0) if is_gzip else self.data)


def fold_input_scaling(layers: DenseLayers, slope: Array, offset: Array) -> DenseLayers:
    """Return layers that take `x`, given `layers` that take `slope * x + offset`."""
    first = layers.matrices[0].astype(np.float64)
    first[-1] += offset @ first[:-1]
    first[:-1] *= slope[:, None]
    return DenseLayers((first, *layers.matrices[1:]), layers.activation)


def fold_output_scaling(layers: DenseLayers, center: Array, scale: Array) -> DenseLayers:
    """Return layers that compute `center + scale * output`. Rescaled outputs must be linear."""
    last = layers.matrices[-1] * scale
    last[-1] += center
    return DenseLayers((*layers.matrices[:-1], last), layers.activation)


@np.errstate(over="ignore", invalid="ignore")  # both fail the tolerance check
def export_layers(layers: DenseLayers, rows: Array, expected: Array) -> BbnetExport:
    """Serialise `layers`. Raise StudioError unless the file reproduces `expected` for `rows`."""
    matrices = tuple(matrix.astype(np.float32) for matrix in layers.matrices)
    difference, data = np.inf, b""
    if all(np.isfinite(matrix).all() for matrix in matrices):
        data = _serialize_layers(DenseLayers(matrices, layers.activation)).encode()
        actual = compute_float32_outputs(read_bbnet(data, "the export"), rows)
        difference = float(np.abs(actual - expected).max())
    if not difference <= ROUND_TRIP_TOLERANCE:
        raise StudioError(
            f"The .bbnet file was not written: read back, it differs from the model by up to "
            f"{difference:.2g}, and {ROUND_TRIP_TOLERANCE:g} is allowed. The format keeps seven "
            "digits, too few for a very large target or for an input whose spread is tiny beside "
            "its size. Give the target in larger units, or subtract a constant from that input."
        )
    return BbnetExport(data, difference)


def compute_float32_outputs(layers: DenseLayers, rows: Array) -> Array:
    """Return the outputs for `rows` as BBTools computes them, with float32 between layers."""
    values = rows.astype(np.float32)
    for matrix, activations in zip(layers.matrices, layers.unit_activations, strict=True):
        sums = (values @ matrix[:-1] + matrix[-1]).astype(np.float64)
        for name, units in group_activations(activations):
            ACTIVATIONS[name](sums[:, units])
        values = sums.astype(np.float32)
    return values


def _serialize_layers(layers: DenseLayers) -> str:
    """Return `layers` as the text of a dense, A48-coded `.bbnet` file."""
    widths = layers.widths
    lines = ["##bbnet", "#version 1", "#concise", "#dense", "#blocksize 1"]
    lines += [f"#layers {len(widths)}", f"#dims {' '.join(map(str, widths))}", "##ctf -1"]
    lines += ["#coding A48", f"#edges {sum(np.count_nonzero(m[:-1]) for m in layers.matrices)}"]
    cell_id = widths[0]
    for layer_number, (matrix, activations) in enumerate(
        zip(layers.matrices, layers.unit_activations, strict=True), 1
    ):
        lines.append(f"##layer {layer_number}")
        for activation, (*weights, bias) in zip(activations, matrix.T.tolist(), strict=True):
            cell_id += 1
            numbers = " ".join(map(tokens.encode_a48, [bias, *weights]))
            lines.append(f"C{cell_id} {tokens.ACTIVATION_TOKENS[activation]} {numbers}")
    return "\n".join(lines) + "\n"
