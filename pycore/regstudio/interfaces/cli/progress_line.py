"""A progress line in the terminal, and a Ctrl-C handler that requests early stopping."""

import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from regstudio.base.progress import FigureFactory, Progress

_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def display_progress(stoppable: bool) -> Iterator[Progress]:
    """Yield a Progress that draws on stderr. If `stoppable`, only the second Ctrl-C exits."""
    stop_requested, last_draw_time = False, 0.0

    def draw_line(fraction: float, text: str, _: FigureFactory | None) -> None:
        nonlocal last_draw_time
        if time.monotonic() - last_draw_time > 0.1:
            last_draw_time = time.monotonic()
            bar = ("█" * round(20 * fraction)).ljust(20, "░")
            line = f"{bar} {fraction:4.0%} {'Stopping. ' if stop_requested else ''}{text}"
            sys.stderr.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])

    def handle_interrupt(*_: object) -> None:
        nonlocal stop_requested
        if stop_requested or not stoppable:
            raise KeyboardInterrupt
        stop_requested = True

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield Progress(draw_line if sys.stderr.isatty() else None, lambda: stop_requested)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if last_draw_time:
            sys.stderr.write(_CLEAR_LINE)
