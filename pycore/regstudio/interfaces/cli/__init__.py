"""The `regstudio` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from regstudio.base.errors import StudioError
from regstudio.interfaces.cli.file_arguments import protect_files
from regstudio.interfaces.cli.flags import format_fix_flags
from regstudio.interfaces.cli.parser import build_parser
from regstudio.interfaces.cli.printing import print_stderr


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments` (default: `sys.argv`) and return its exit status."""
    # Skip garbage collection of pandas' objects at exit: a fifth of a short command's run time.
    atexit.register(gc.freeze)
    if sys.stdout is None:  # Python's value for a closed file descriptor
        print_stderr("regstudio: standard output is closed.")
        return 2
    try:
        return _run_subcommand(arguments)
    except StudioError as error:
        fixes = [f"  {fix.label}: {format_fix_flags(fix)}" for fix in error.fixes]
        _report_failure(f"regstudio: {error.message}", *fixes)
        return 2
    except KeyboardInterrupt:
        _report_failure("Stopped.")
        return 130
    except OSError as error:  # such as standard output on a full disk, or after `| head`
        _report_failure(f"regstudio: I/O error: {error}.")
        return 141 if isinstance(error, BrokenPipeError) else 2


def _run_subcommand(arguments: Sequence[str] | None) -> int:
    """Parse `arguments`, call the subcommand's handler and return its exit status."""
    try:
        parsed_arguments = vars(build_parser().parse_args(arguments))
        import_handlers, subcommand = parsed_arguments.pop("handler")
        with protect_files(parsed_arguments) as keywords:
            return import_handlers()[subcommand](**keywords) or 0
    finally:
        sys.stdout.flush()


def _report_failure(*lines: str) -> None:
    """Print `lines` to standard error and flush both streams, ignoring I/O errors."""
    with suppress(OSError):
        print_stderr("\n".join(lines))
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # discard the buffer, or Python reports the error again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
