"""A subcommand's file arguments. Every `Path` argument that is not an output is an input."""

from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from regstudio.base.files import check_destination, open_command_scope, register_input

OVERWRITE_FLAG = "--overwrite-approved"
_OUTPUT_ARGUMENTS = ("out", "output_directory")


def add_output(parser: ArgumentParser, metavar: str, **options: Any) -> None:
    parser.add_argument("--out", metavar=metavar, type=Path, **options)
    add_overwrite_flag(parser)


def add_overwrite_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        OVERWRITE_FLAG, action="store_true", help="Allow overwriting an approved or signed model."
    )


@contextmanager
def protect_files(arguments: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Register the input files, check `out`, and yield the keywords for the handler."""
    keywords = dict(arguments)
    updates_in_place = keywords.pop("updates_in_place", False)
    if updates_in_place and (out := keywords.get("out")):
        keywords["out"] = None if out.resolve() == keywords["package"].resolve() else out
    with open_command_scope(keywords.pop("overwrite_approved", False)):
        for name, value in keywords.items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Path) and name not in _OUTPUT_ARGUMENTS:
                    register_input(item)
        if out := keywords.get("out"):
            check_destination(out)
        yield keywords
