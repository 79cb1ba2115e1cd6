"""Network size limits, and estimates of training memory and time."""

from collections.abc import Sequence

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count
from regstudio.base.memory import get_device
from regstudio.base.notes import Fix, Note, Severity
from regstudio.models.solvers.network.trainer import (
    MASK_OFFSET_COUNT,
    MAX_CHUNK_BATCHES,
    MAX_CHUNK_ROWS,
    compute_microbatch_size,
)
from regstudio.prediction.predictors.network import (
    MAX_HIDDEN_LAYERS,
    MAX_PARAMETERS,
    count_parameters,
)

# (maximum parameter count, severity, description) for each size tier.
_SizeTiers = tuple[tuple[int, Severity, str], ...]
_DESKTOP_TIERS: _SizeTiers = (
    (49_999, "info", "a normal size"),
    (250_000, "info", "a size for a desktop computer"),
    (500_000, "warning", "which will be slow to train"),
    (MAX_PARAMETERS, "critical", "which will be very slow to train"),
)
_PHONE_TIERS: _SizeTiers = (
    (49_999, "info", "a normal size"),
    (100_000, "info", "near the most that suits a phone"),
    (250_000, "warning", "more than suits a phone"),
    (MAX_PARAMETERS, "critical", "far more than suits a phone"),
)
_REDUCE_SIZE_ADVICE = "Use narrower layers or fewer features."
_SMALL_NETWORK_FIX = Fix("Use the small network", {"settings": {"hidden": [32, 16]}})


def check_network_size(widths: Sequence[int]) -> Note:
    """Return a note on the parameter count and its tier. Raise StudioError above the limits."""
    parameter_count = count_parameters(widths)
    if len(widths) - 2 > MAX_HIDDEN_LAYERS:
        message = f"A network can have {MAX_HIDDEN_LAYERS} hidden layers, not {len(widths) - 2:,}."
        raise StudioError(message, _SMALL_NETWORK_FIX, option="hidden")
    summary = f"This network has {format_count(parameter_count, 'parameter')}"
    tiers = _PHONE_TIERS if get_device().kind == "phone" else _DESKTOP_TIERS
    for max_parameters, severity, description in tiers:
        if parameter_count <= max_parameters:
            return Note(
                f"{summary}, {description}.",
                severity,
                "" if severity == "info" else _REDUCE_SIZE_ADVICE,
            )
    message = f"{summary}; the limit is {MAX_PARAMETERS:,}. {_REDUCE_SIZE_ADVICE}"
    raise StudioError(message, _SMALL_NETWORK_FIX, option="hidden")


def estimate_training_bytes(widths: Sequence[int], row_count: int, batch_size: int) -> int:
    """Estimate the trainer's peak memory, including its float32 copy of the data."""
    row_bytes, unit_count = 4 * (widths[0] + 1 + widths[-1]), sum(widths[1:])
    chunk_size = min(row_count, batch_size * MAX_CHUNK_BATCHES, max(batch_size, MAX_CHUNK_ROWS))
    microbatch_size = min(batch_size, compute_microbatch_size(widths))
    buffer_bytes = (
        4 * unit_count * (7 * microbatch_size + 2 * min(row_count, compute_microbatch_size(widths)))
        + 9 * MASK_OFFSET_COUNT
    )
    return (
        30 * count_parameters(widths)
        + row_count * (row_bytes + 8)
        + 2 * chunk_size * row_bytes
        + buffer_bytes
    )


def estimate_epoch_seconds(widths: Sequence[int], row_count: int, batch_size: int) -> float:
    """Estimate the duration of one epoch in a desktop browser."""
    parameter_count = count_parameters(widths)
    step_seconds = 1e-5 * len(widths) + 6e-9 * parameter_count
    return -(-row_count // batch_size) * step_seconds + row_count * (
        1.1e-9 * parameter_count + 6e-9 * sum(widths)
    )
