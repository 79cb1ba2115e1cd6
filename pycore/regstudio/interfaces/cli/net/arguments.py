"""Parsing and validation of BBTools-style `key=value` arguments."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from regstudio.base.errors import StudioError
from regstudio.base.files import check_destination, read_file, register_input
from regstudio.base.settings import SettingField, get_setting_fields, parse_settings
from regstudio.interfaces.cli.net.parameters import ALIASES, IGNORED_KEYS, NetParameters

_MAX_CONFIG_DEPTH = 8


class NetArguments(NamedTuple):
    """The parsed arguments of `regstudio net`."""

    parameters: NetParameters
    explicit_names: frozenset[str]  # the parameters that the arguments set explicitly
    ignored_keys: list[str]


def read_arguments(arguments: Iterable[str]) -> NetArguments:
    """Parse and validate `arguments`. Raise StudioError for an unknown key or invalid value."""
    fields = {field.name: field for field in get_setting_fields(NetParameters)}
    values, ignored_keys = {}, []
    for key, text in _expand_arguments(arguments):
        name = ALIASES.get(key, key)
        if name in fields:
            values[name] = _convert_value(fields[name], text)
        elif key in IGNORED_KEYS or re.fullmatch(r"xm[xs](\d+[kmgt]?)?", key):
            ignored_keys.append(key)
        else:
            close_matches = get_close_matches(key, [*fields, *ALIASES], 1)
            hint = f" Did you mean “{close_matches[0]}”?" if close_matches else ""
            raise StudioError(f"There is no parameter “{key}”.{hint}")
    request = NetArguments(parse_settings(NetParameters, values), frozenset(values), ignored_keys)
    _check_combinations(request.parameters, request.explicit_names)
    _check_files(request.parameters)
    return request


def _expand_arguments(arguments: Iterable[str], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield (key, value) pairs, recursively expanding each `config=FILE` to its arguments."""
    for argument in arguments:
        key, _, text = argument.partition("=")
        key = key.lstrip("-").lower()
        if key != "config":
            yield key, text
            continue
        if depth == _MAX_CONFIG_DEPTH:
            raise StudioError(f"The config file “{text}” includes itself.")
        for path in text.split(","):
            register_input(path)
            lines = map(str.strip, read_file(path).decode(errors="replace").splitlines())
            yield from _expand_arguments(
                (line for line in lines if line and line[0] != "#"), depth + 1
            )


def _convert_value(field: SettingField, text: str) -> object:
    """Convert `text` for `field` as BBTools does. `parse_settings` validates the result."""
    if field.type == "boolean":
        return text.lower() in ("", "t", "1", "true")
    if field.shape == "list":
        return text.lower().split(",")
    if field.type == "number":
        with suppress(ValueError):
            return float(text)
    return text.lower() if field.choices else text


def _check_combinations(params: NetParameters, explicit_names: frozenset[str]) -> None:
    """Raise StudioError if a required parameter is missing or two parameters conflict."""
    violations = {
        "Give the training table as in=FILE.": not params.input,
        "Give the file to write as out=FILE.": not params.out,
        "Give two or more widths, such as dims=48,64,32,1.": len(params.dims) < 2
        and not params.netin,
        "vfraction must be below 1.": params.vfraction == 1,
        "Give valin or vfraction, not both.": params.valin
        and params.vfraction
        and "vfraction" in explicit_names,
        "pad8 cannot change the widths of netin.": params.pad8 and params.netin,
        "A new network needs epochs of at least 1.": not params.epochs and not params.netin,
    }
    for message, is_violated in violations.items():
        if is_violated:
            raise StudioError(message)


def _check_files(params: NetParameters) -> None:
    """Register the input files. Raise StudioError if paths collide or cannot be overwritten."""
    log_path = "" if params.outstream in ("stderr", "stdout") else params.outstream
    paths = [
        Path(name).resolve() for name in (params.input, params.valin, params.out, log_path) if name
    ]
    if len(set(paths)) < len(paths) or (log_path and paths[-1] == Path(params.netin).resolve()):
        raise StudioError("in, valin, out and outstream must be different files.")
    updates_in_place = Path(params.netin).resolve() == Path(params.out).resolve()
    for name in filter(
        None, (params.input, params.valin, "" if updates_in_place else params.netin)
    ):
        register_input(name)
    for name in filter(None, (params.out, log_path)):
        check_destination(Path(name))
    if (
        log_path
        and Path(log_path).exists()
        and Path(params.out).exists()
        and Path(log_path).samefile(params.out)
    ):
        raise StudioError("out and outstream must be different files.")
    if not params.overwrite and Path(params.out).exists():
        raise StudioError(f"{params.out} exists already, and overwrite is off.")
