"""The worker's request handler: JSON in, JSON and an optional file out.

Each request names all of its inputs, files included, so that a new worker can serve any request.
The state that the worker keeps between requests (`request_cache`) only saves time.
"""

import time
import traceback
from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

import msgspec

from regstudio.base.edition import PREDICT_ONLY
from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.base.progress import FigureFactory, Progress
from regstudio.interfaces.bridge.dispatch import run_operation

# Imported in the background, in the order in which a user is likely to need them.
PRELOAD_MODULES: tuple[str, ...] = (
    "regstudio.interfaces.bridge.training",
    "regstudio.interfaces.bridge.models",
    "scipy.linalg",
    "scipy.special",
    "scipy.sparse",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.tree",
)
if PREDICT_ONLY:
    PRELOAD_MODULES = ("regstudio.interfaces.bridge.models",)
REPORT_INTERVAL_SECONDS = 0.1
FIGURE_INTERVAL_SECONDS = 0.5


class RequestMessage(TypedDict):
    operation: str  # a key of protocol.Operations
    arguments: dict[str, Any]
    memory_gb: NotRequired[float | None]
    phone: NotRequired[bool]


def handle_request(
    text: str, emit: Callable[[str], None], stop_requested: Callable[[], bool]
) -> tuple[str, bytes | None]:
    """Return the JSON reply to the `RequestMessage` in `text`, and the response's file, if any."""
    try:
        request = msgspec.json.decode(text, type=RequestMessage)
        progress = _create_progress(emit, stop_requested)
        with use_device(Device.from_browser(request.get("memory_gb"), request.get("phone", False))):
            response = run_operation(request["operation"], request["arguments"], progress)
        if isinstance(response, tuple):
            return _encode_json({"result": response[0], "with_file": True}), response[1]
        return _encode_json({"result": response}), None
    except ModuleNotFoundError:
        raise  # the worker loads the missing library and retries the request
    except StudioError as error:
        return _encode_json({"error": vars(error)}), None
    except MemoryError:
        message = "The device ran out of memory. Use fewer rows or features, or a smaller model."
        return _encode_json({"error": {"message": message}, "restart": True}), None
    except Exception as error:
        traceback.print_exc()
        message = (
            f"The request failed because of an internal error in the studio ({error!r:.200}). "
            "Your table and your saved models are unchanged."
        )
        return _encode_json({"error": {"message": message}}), None


def _create_progress(emit: Callable[[str], None], stop_requested: Callable[[], bool]) -> Progress:
    """Return a Progress that throttles calls to `emit` and `stop_requested`."""
    last_report_time = last_figure_time = last_poll_time = 0.0
    is_stopped = False

    def emit_progress(fraction: float, text: str, build_figure: FigureFactory | None) -> None:
        nonlocal last_report_time, last_figure_time
        now = time.monotonic()
        if build_figure and now - last_figure_time > FIGURE_INTERVAL_SECONDS:
            last_report_time = last_figure_time = now
            emit(_encode_json({"done": fraction, "text": text, "figure": build_figure()}))
        elif now - last_report_time > REPORT_INTERVAL_SECONDS:
            last_report_time = now
            emit(_encode_json({"done": fraction, "text": text}))

    def should_stop() -> bool:
        nonlocal last_poll_time, is_stopped
        if not is_stopped and time.monotonic() - last_poll_time > REPORT_INTERVAL_SECONDS:
            is_stopped, last_poll_time = stop_requested(), time.monotonic()
        return is_stopped

    return Progress(emit_progress, should_stop)


def _encode_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=lambda item: item.tolist()).decode()
