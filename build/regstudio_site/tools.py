"""Execution of the external programs that a build requires: npm, pip and Node."""

import shutil
import subprocess
from pathlib import Path

from regstudio.base.errors import StudioError


def run_program(purpose: str, program: str, *arguments: str, working_directory: Path) -> None:
    """Run `program` in `working_directory`. Raise StudioError if it is missing or fails.

    `purpose` completes the error message "Could not ...".
    """
    path = shutil.which(program)
    if path is None:
        raise StudioError(
            f"Could not {purpose}: {program} was not found. Install Node.js 26 or later, with npm."
        )
    result = subprocess.run(
        [path, *arguments], cwd=working_directory, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        stderr_tail = "\n".join(result.stderr.strip().splitlines()[-8:])
        raise StudioError(f"Could not {purpose}. {Path(program).name} reported:\n{stderr_tail}")
