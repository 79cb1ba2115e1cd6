"""The generator behind `make docs`: the manual's reference pages and the option type stub."""

from collections.abc import Iterable

from regstudio.base.files import write_file
from regstudio.base.formatting import format_list, format_number
from regstudio.base.settings import DefaultRange, SettingField, get_setting_fields
from regstudio.interfaces.api.option_help import OPTION_SETS, format_help, format_type
from regstudio.interfaces.bridge.catalogue import OPTION_GROUPS, format_anchor, format_family_key
from regstudio.interfaces.cli.flags import format_default
from regstudio.interfaces.cli.net.parameters import ALIASES, NetParameters
from regstudio.models.catalogue import FAMILIES_BY_TARGET_KIND
from regstudio_site.files import PROJECT_ROOT

_GENERATED_NOTICE = "<!-- Written by `make docs` from the declarations in the code. Edit those. -->"
OPTION_STUB_PATH = PROJECT_ROOT / "pycore/regstudio/base/option_types.pyi"
_STUB_HEADER = """\
# Written by `make docs` from the declarations in the code. Edit those.
# ruff: noqa
# fmt: off
import datetime
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict
"""
_KIND_TITLES = {"number": "Numbers", "ordinal": "Ordered levels", "class": "Classes"}
_GROUP_TITLES = {
    "reading": "Reading a file",
    "target_options": "Target and features",
    "preprocessing": "Preprocessing",
    "splitting": "Splitting",
    "seed_options": "Seed",
    "search": "Tuning",
    "evaluation": "Intervals and cross-validation",
    "novelty": "Unusual rows",
    "prediction": "Predicting",
    "criteria": "Approval: acceptance criteria",
    "purpose": "Approval: purpose",
    "decision": "Approval: decision",
    "roles": "Monitoring: columns",
    "triggers": "Monitoring: limits",
}


def generate_pages() -> dict[str, str]:
    return {"models.md": _generate_models_page(), "options.md": _generate_options_page()}


def generate_option_stub() -> str:
    """Return a TypedDict for each option set, extending its largest earlier subset."""
    lines = [_STUB_HEADER]
    fields_by_type: dict[str, list[SettingField]] = {"TypedDict": []}
    for option_set in OPTION_SETS:
        fields = option_set.list_fields()
        bases = [name for name, keys in fields_by_type.items() if all(k in fields for k in keys)]
        base = max(bases, key=lambda name: len(fields_by_type[name]))
        lines.append(f"class {option_set.type_name}({base}, total=False):")
        for field in fields:
            if field not in fields_by_type[base]:
                lines.append(f"    {field.name}: {format_type(field)}")
                lines.append(f'    """{format_help(field)} Default: {field.default!r}."""')
        lines.append("")
        fields_by_type[option_set.type_name] = fields
    return "\n".join(lines)


def _generate_models_page() -> str:
    """Return docs/models.md, with a table of settings for each model family."""
    parts = [
        f"# Models\n\n{_GENERATED_NOTICE}",
        "Choose a model by its id, and give its settings as `settings={…}` in Python or "
        "`--set KEY=VALUE` in the command. A setting that would have no effect is refused. "
        "A default that follows the target's spread makes a model independent of the target's "
        "units; a value that you type is in those units, after any transform.",
    ]
    for kind, families in FAMILIES_BY_TARGET_KIND.items():
        parts.append(f"## {_KIND_TITLES[kind]}")
        for family in families.values():
            suffix = "" if kind == "number" else f" ({kind})"
            parts += [f"### `{family.id}`{suffix}", f"**{family.name}.** {family.summary}"]
            parts += _format_field_table(
                format_family_key(kind, family.id), get_setting_fields(family.settings)
            )
    return "\n\n".join(parts) + "\n"


def _generate_options_page() -> str:
    """Return docs/options.md, with a table for each option group."""
    parts = [
        f"# Options\n\n{_GENERATED_NOTICE}",
        'Each option is a field in the page, a keyword in Python (`split_by="time"`) and a flag '
        "of the command (`--split-by time`). In a flag, a list is `A,B,C`, and a dict is "
        "`KEY=VALUE`, repeated as needed.",
    ]
    for name, group in OPTION_GROUPS.items():
        parts += [
            f"## {_GROUP_TITLES[name]}",
            *_format_field_table(name, get_setting_fields(group)),
        ]
    aliases = format_list((f"`{alias}` for `{name}`" for alias, name in ALIASES.items()), 20)
    parts += [
        "## Parameters of regstudio net",
        f"The `key=value` arguments of [`regstudio net`](networks.md). It also takes {aliases}.",
        *_format_field_table("net", get_setting_fields(NetParameters)),
    ]
    return "\n\n".join(parts) + "\n"


def _format_field_table(group_key: str, fields: Iterable[SettingField]) -> list[str]:
    """Return a list with the Markdown table of `fields`, or an empty list without fields."""
    rows = [
        [
            f'<span id="{format_anchor(group_key, field.name)}">`{field.name}`</span>',
            _describe_field(field),
            field.describe_allowed_values(),
            format_default(field) or "none",
        ]
        for field in fields
    ]
    lines = [["Name", "Meaning", "Takes", "Default"], ["---"] * 4, *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return ["\n".join(f"| {' | '.join(line)} |" for line in cells)] if rows else []


def _describe_field(field: SettingField) -> str:
    """Return the label, help text, conditions and default search ranges of `field`."""
    description = f"{field.label}. {field.help}"
    if field.when:
        conditions = (
            f"`{name}` is {' or '.join(map(str, values))}" for name, values in field.when.items()
        )
        description += f" Only when {format_list(conditions)}."
    if field.tune:
        ranges = [field.tune] if isinstance(field.tune, DefaultRange) else field.tune
        description += f" Searched {format_list(map(_format_range, ranges))}."
    return description


def _format_range(search_range: DefaultRange) -> str:
    units = {0: "", 1: " times the target's standard deviation", 2: " times the target's variance"}
    low, high = format_number(search_range.low), format_number(search_range.high)
    return f"from {low} to {high}{units[search_range.target_scale_power]}"


if __name__ == "__main__":
    for page, text in generate_pages().items():
        write_file(PROJECT_ROOT / "docs" / page, text.encode())
    write_file(OPTION_STUB_PATH, generate_option_stub().encode())
