"""Loading, splitting and standardising the rows of a training job, without a second copy."""

from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import iter_chunks
from regstudio.base.progress import Progress
from regstudio.exchange.bbnet.writer import VERIFICATION_ROW_COUNT
from regstudio.interfaces.cli.net.parameters import NetParameters
from regstudio.interfaces.cli.net.rows import load_rows
from regstudio.models.solvers.network.trainer import TrainingArrays


class Samples(NamedTuple):
    """The training and validation arrays, and the scaling that was applied to their inputs."""

    training: TrainingArrays
    validation: TrainingArrays  # may have no rows
    center: Array
    inverse_scale: Array  # 1 / standard deviation; 0 for a constant column
    raw_inputs: Array  # the first input rows before scaling, to verify the export


def load_samples(
    params: NetParameters,
    input_count: int,
    output_count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Samples:
    """Load and split the rows, and standardise the inputs in place unless `netin` is set."""
    training = load_rows(params.input, input_count, output_count, progress)
    raw_inputs = training.inputs[:VERIFICATION_ROW_COUNT, :-1].copy()
    if params.valin:
        validation = load_rows(params.valin, input_count, output_count, progress)
    else:
        training, validation = _split_rows(training, params.vfraction, rng)
    if training.targets.shape[1] > output_count:
        training.targets[:, -1] /= training.targets[:, -1].mean(dtype=np.float64)
    if params.netin:  # that network's weights already include its input scaling
        return Samples(
            training, validation, np.zeros(input_count), np.ones(input_count), raw_inputs
        )
    center, inverse_scale = _compute_scaling(training.inputs)
    for part in (training, validation):
        np.subtract(part.inputs, center, part.inputs)
        np.multiply(part.inputs, inverse_scale, part.inputs)
    return Samples(
        training,
        validation,
        center[:-1].astype(float),
        inverse_scale[:-1].astype(float),
        raw_inputs,
    )


def _split_rows(
    rows: TrainingArrays, validation_fraction: float, rng: np.random.Generator
) -> tuple[TrainingArrays, TrainingArrays]:
    """Split `rows` at random into training and validation arrays.

    Validation rows are swapped to the end in place, so that both parts are views.
    """
    row_count = len(rows.inputs)
    split_index = row_count - int(row_count * validation_fraction)
    is_validation = np.arange(row_count, dtype=np.int32) >= split_index
    rng.shuffle(is_validation)
    head_indices = np.flatnonzero(is_validation[:split_index])
    tail_indices = split_index + np.flatnonzero(~is_validation[split_index:])
    for matrix in rows:
        for chunk in iter_chunks(len(head_indices), 16 * matrix.shape[1]):
            head_chunk, tail_chunk = head_indices[chunk], tail_indices[chunk]
            matrix[head_chunk], matrix[tail_chunk] = matrix[tail_chunk], matrix[head_chunk]
    training = TrainingArrays(*(array[:split_index] for array in rows))
    return training, TrainingArrays(*(array[split_index:] for array in rows))


def _compute_scaling(inputs: Array) -> tuple[Array, Array]:
    """Return each column's mean and inverse standard deviation, or 0 and 1 for the bias column."""
    # Shifting by the first row avoids cancellation, and gives sums of 0 for a constant column.
    origin = inputs[0].astype(np.float64)
    sums, squared_sums = np.zeros((2, len(origin)))
    for chunk in iter_chunks(len(inputs), 256 * len(origin)):
        deviations = inputs[chunk] - origin
        sums += deviations.sum(axis=0)
        squared_sums += np.einsum("ij,ij->j", deviations, deviations)
    shift = sums / len(inputs)
    std = np.sqrt(np.maximum(squared_sums / len(inputs) - shift**2, 0))
    center, inverse_scale = origin + shift, np.where(std > 0, 1 / np.maximum(std, 1e-30), 0)
    center[-1], inverse_scale[-1] = 0, 1
    return center.astype(np.float32), inverse_scale.astype(np.float32)
