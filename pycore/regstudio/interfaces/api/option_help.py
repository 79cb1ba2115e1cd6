"""The declared settings that each public function takes as `**options`.

Importing this module lists them in the functions' docstrings. Only the package's root and
`make docs` import it, so the command and the worker never do that work.
"""

import textwrap
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from regstudio.base.settings import SettingField, Settings, get_setting_fields
from regstudio.data.options import ReaderOptions
from regstudio.interfaces.api.functions import compare, estimate_cost, read_table, train
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.api.monitoring import monitor
from regstudio.interfaces.api.run import Run
from regstudio.prediction.approval.options import (
    AcceptanceCriteria,
    Decision,
    Purpose,
    SchemaOptions,
)
from regstudio.prediction.options.run import RUN_GROUPS, SETUP_GROUPS, IntervalOptions
from regstudio.review.monitoring.options import ColumnRoles, TriggerOptions


class OptionSet(NamedTuple):
    """The setting groups that `functions` accept as `**options`."""

    type_name: str  # in base/option_types
    functions: list[Callable[..., object]]
    groups: list[type[Settings]]
    excluded: tuple[str, ...] = ()  # named parameters, and settings that do not apply

    def list_fields(self) -> list[SettingField]:
        fields = (field for group in self.groups for field in get_setting_fields(group))
        return [field for field in fields if field.name not in self.excluded]


_TRAINING_GROUPS: list[type[Settings]] = [
    *SETUP_GROUPS.values(),
    *RUN_GROUPS.values(),
    ReaderOptions,
]
OPTION_SETS = [
    OptionSet("ReadOptions", [read_table], [ReaderOptions]),
    OptionSet("TrainOptions", [train, estimate_cost], _TRAINING_GROUPS, ("target", "features")),
    OptionSet("CompareOptions", [compare], _TRAINING_GROUPS, ("target",)),
    OptionSet(
        "CalibrateOptions", [Model.calibrated], [IntervalOptions, ReaderOptions], ("interval",)
    ),
    OptionSet("PredictOptions", [Model.predict, Model.answer], [IntervalOptions, ReaderOptions]),
    OptionSet("MonitorOptions", [monitor], [ColumnRoles, TriggerOptions, ReaderOptions]),
    OptionSet("DescribeOptions", [Model.describe], [SchemaOptions]),
    OptionSet("SubmitOptions", [Model.submit, Run.submit], [Purpose, AcceptanceCriteria]),
    OptionSet("DecideOptions", [Model.decide], [Decision], ("action",)),
]

_ITEM_TYPES = {
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "text": "str",
    "span": "Sequence[float | str | None]",
    "record": "Mapping[str, object]",
}
# Declared as text, but other values are converted to text before validation.
_CONVERTED_TYPES = {"levels": "str | float", "review_date": "str | datetime.date"}
_CONTAINER_TYPES = {"one": "{}", "list": "Sequence[{}]", "dict": "Mapping[str, {}]"}


def format_type(field: SettingField) -> str:
    """Return the annotation for the values that a caller may give for `field`."""
    if field.choices:
        item_type = f"Literal{[value for value, _ in field.choices]}"
    else:
        item_type = _CONVERTED_TYPES.get(field.name) or _ITEM_TYPES[field.type]
    annotation = _CONTAINER_TYPES[field.shape].format(item_type)
    return f"{annotation} | None" if field.default is None else annotation


def format_help(field: SettingField) -> str:
    """Return the label and help text of `field`, with its bounds and conditions."""
    sentences = [f"{field.label}.", field.help]
    if field.low is not None or field.type == "span":
        sentences.append(f"Must be {field.describe_allowed_values()}.")
    if field.blank not in ("", "None"):
        sentences.append(f"If None: {field.blank[0].lower()}{field.blank[1:]}.")
    if field.when:
        conditions = (
            f"`{name}` is {' or '.join(map(repr, values))}" for name, values in field.when.items()
        )
        sentences.append(f"Only when {' and '.join(conditions)}.")
    return " ".join(sentences)


@cache
def _indent_paragraph(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 84), "    ")


def _insert_options(option_set: OptionSet) -> None:
    """Insert an "Other Parameters" section into the docstring of each function in `option_set`."""
    entries = "".join(
        f"{field.name} : {format_type(field)}, default={field.default!r}\n"
        f"{_indent_paragraph(format_help(field))}\n"
        for field in option_set.list_fields()
    )
    section = f"\nOther Parameters\n----------------\n{entries}"
    for function in option_set.functions:
        if function.__doc__:  # None under `python -OO`
            function.__doc__ = function.__doc__.replace("\nRaises\n", f"{section}\nRaises\n")


for _option_set in OPTION_SETS:
    _insert_options(_option_set)
