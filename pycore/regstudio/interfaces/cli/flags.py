"""Conversion between declared settings and command-line flags."""

import argparse
import csv
import io
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from regstudio.base.notes import Fix
from regstudio.base.settings import SettingField, Settings, get_setting_fields


class KeyValueAction(argparse.Action):
    """An action that collects repeated KEY=VALUE arguments into a dict."""

    def __call__(self, parser: Any, namespace: Any, pair: Any, option: str | None = None) -> None:
        key, separator, value = pair.rpartition("=")
        if not separator:
            parser.error(f"{option} takes {self.metavar}, not {pair!r}")
        value = self.const(value) if self.const else value
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | {key: value})


def parse_list(text: str) -> list[str]:
    """Split comma-separated `text`. An item that contains a comma must be in double quotes."""
    return next(csv.reader([text], skipinitialspace=True))


def add_flags(
    parser: argparse.ArgumentParser,
    title: str,
    groups: Iterable[type[Settings]],
    exclude: Iterable[str] = (),
) -> None:
    """Add a flag for each setting in `groups`, except `exclude`, under the heading `title`."""
    section = parser.add_argument_group(title)
    for field in (
        f
        for group in groups
        for f in get_setting_fields(group)
        if not (f.name in exclude or f.hidden)
    ):
        section.add_argument(
            _format_flag(field.name), help=_format_help(field), **_build_argument_options(field)
        )


def parse_model_settings(group: type[Settings], raw_values: Mapping[str, str]) -> dict[str, Any]:
    """Return `raw_values` with the list-valued settings of `group` split into lists."""
    list_names = {field.name for field in get_setting_fields(group) if field.shape == "list"}
    return {
        name: parse_list(text) if name in list_names else text for name, text in raw_values.items()
    }


def format_fix_flags(fix: Fix) -> str:
    """Return the shell-quoted flags that apply `fix`, or name the flags to omit."""
    flags = []
    for name, value in fix.changes.items():
        flag = "--set" if name == "settings" else _format_flag(name)
        if value is None or value == {}:
            continue
        if isinstance(value, dict):
            flags += [
                f"{flag} {shlex.quote(f'{k}={format_flag_value(v)}')}" for k, v in value.items()
            ]
        elif isinstance(value, bool):
            flags.append(flag if value else _format_flag(f"no_{name}"))
        else:
            flags.append(f"{flag} {shlex.quote(format_flag_value(value))}")
    return " ".join(flags) or f"leave out {', '.join(map(_format_flag, fix.changes))}"


def format_flag_value(value: object) -> str:
    """Return `value` as flag text. A list or tuple is formatted for `parse_list`."""
    if not isinstance(value, list | tuple):
        return str(value)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(value)
    return buffer.getvalue()


def format_default(field: SettingField) -> str:
    return (
        field.blank.lower()
        if field.default is None
        else format_flag_value(field.default).strip("{}")
    )


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _build_argument_options(field: SettingField) -> dict[str, Any]:
    """Return the `add_argument` keywords for the shape and type of `field`."""
    if field.shape == "dict":
        key = "COLUMN" if field.column else "KEY"
        parse_value = parse_list if field.type == "span" else None
        return {"action": KeyValueAction, "metavar": f"{key}=VALUE", "const": parse_value}
    if field.shape == "list":
        return {"type": parse_list, "metavar": "A,B,…"}
    if field.type == "boolean":
        return {"action": argparse.BooleanOptionalAction}
    return {"metavar": "COLUMN" if field.column else "TEXT" if field.type == "text" else "N"}


def _format_help(field: SettingField) -> str:
    """Return the help text of `field` with its choices and default, escaped for argparse."""
    help_text = field.help
    if field.choices:
        help_text += f" One of {', '.join(value for value, _ in field.choices)}."
    if default := format_default(field):
        help_text += f" Default: {default}."
    return help_text.replace("%", "%%")
