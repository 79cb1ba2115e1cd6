"""`regstudio monitor`."""

import sys
from pathlib import Path
from typing import Any

from regstudio.base.errors import StudioError
from regstudio.base.files import write_file
from regstudio.interfaces.api.monitoring import monitor
from regstudio.interfaces.cli.printing import print_blocks

# Distinct from 1 (an uncaught exception) and 2 (a StudioError).
TRIGGER_EXIT_STATUS = 3


def run_monitor(
    file: Path,
    model: Path | None = None,
    candidate: Path | None = None,
    out: Path | None = None,
    json: bool = False,
    **options: Any,
) -> int:
    """Score the outcomes in `file`. Return TRIGGER_EXIT_STATUS if a trigger fires, else 0."""
    if out and out.suffix.lower() not in (".json", ".csv"):
        raise StudioError(f"A record is JSON or CSV: give {out} the ending .json or .csv.")
    result = monitor(file, model, candidate, **options)
    if out:
        write_file(out, result.csv() if out.suffix.lower() == ".csv" else result.json())
    if json:
        sys.stdout.buffer.write(result.json())
    else:
        print_blocks(result.blocks())
    return TRIGGER_EXIT_STATUS if result.fired else 0
