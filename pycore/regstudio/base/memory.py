"""The device's memory budget, which table imports and jobs check before allocating."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, NamedTuple

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_bytes
from regstudio.base.notes import Fix, Note

GB = 1_000_000_000
# Approximate size of the temporary arrays for one chunk of rows during prediction.
CHUNK_BYTES = 16_000_000


@dataclass(frozen=True)
class Device:
    """The runtime environment and its memory budget."""

    kind: Literal["computer", "browser", "phone"]  # "computer": CPython, outside any browser
    memory_budget: int  # bytes that one job may use, excluding the runtime

    @classmethod
    def from_browser(cls, memory_gb: float | None, is_phone: bool) -> Device:
        """Return the device for a browser that reports `memory_gb`.

        Phones get a small budget: they kill tabs without warning and often do not report memory.
        """
        if is_phone:
            return cls("phone", int(min(0.4, (memory_gb or 2) / 10) * GB))
        return cls("browser", int(min(2, (memory_gb or 4) / 4) * GB))


_current_device: ContextVar[Device | None] = ContextVar("device", default=None)


def get_device() -> Device:
    """Return the active device; the default has a budget of 3/4 of physical memory."""
    if device := _current_device.get():
        return device
    import psutil  # unavailable in the browser, where the page always sets the device

    return Device("computer", psutil.virtual_memory().total * 3 // 4)


@contextmanager
def use_device(device: Device) -> Iterator[None]:
    """Make `device` the active device within the context."""
    token = _current_device.set(device)
    try:
        yield
    finally:
        _current_device.reset(token)


def require_memory(required_bytes: float, job: str, advice: str, *fixes: Fix) -> None:
    """Raise StudioError with `advice` and `fixes` if `required_bytes` exceeds the memory budget."""
    budget = get_device().memory_budget
    if required_bytes > budget:
        raise StudioError(
            f"{job} would need about {format_bytes(required_bytes)} of memory, and this device's "
            f"budget is {format_bytes(budget)}. {advice}",
            *fixes,
        )


def iter_chunks(row_count: int, bytes_per_row: int) -> Iterator[slice]:
    """Yield slices that cover `row_count` rows in chunks of about `CHUNK_BYTES`.

    Zero rows give one empty chunk, so that results still have a shape.
    """
    chunk_rows = max(1, CHUNK_BYTES // max(1, bytes_per_row))
    return (slice(start, start + chunk_rows) for start in range(0, max(row_count, 1), chunk_rows))


class Cost(NamedTuple):
    """The estimated memory and time of a job."""

    memory_bytes: float  # peak bytes, excluding x
    seconds: float  # approximate, in a desktop browser
    notes: Sequence[Note] = ()  # displayed before the job starts, such as a parameter count
    advice: str = "Use fewer rows or features."  # displayed if the memory budget is exceeded
