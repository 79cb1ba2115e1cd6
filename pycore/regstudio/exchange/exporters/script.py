"""Export as one Python file that needs only NumPy and pandas. It embeds the core's modules."""

import textwrap
from collections.abc import Iterable

import msgspec
import pandas as pd

from regstudio.exchange.exporters import header, loader, standalone
from regstudio.exchange.exporters.embedding import collect_sources, read_source
from regstudio.exchange.exporters.literals import (
    LINE_WIDTH,
    LiteralFormatter,
    format_module_alias,
    format_reference,
    walk_structs,
)
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.package import self_test
from regstudio.prediction.pipeline.unions import AnyPipeline

# A comment in the first two lines can declare an encoding, so they must not contain user text.
_SCRIPT_TEMPLATE = '''\
"""A trained model from Regression Studio. It needs Python 3.14 or later, NumPy and pandas.

    from model import predict       # if this file is model.py
    predict(frame)                  # a DataFrame of results, one row per row of frame

    python model.py in.csv > out.csv
    python model.py                 # runs only the self-check

Numbers need a decimal point, dates are like 2024-01-31, and an empty cell is a missing value.
This file contains the two public functions, the prediction code and the fitted values.
"""

{about}

import numpy as np
import pandas as pd


def predict(frame: pd.DataFrame, level: float | None = None) -> pd.DataFrame:
    """Predict from `frame`, in original units. `level` is the confidence level, 0.5 to 0.999."""
    return {predict_function}(MODEL, frame, level)


def self_check() -> None:
    """Raise ValueError unless the predictions for CHECK_INPUTS match those stored at export."""
    {check_function}(predict, CHECK_INPUTS, EXPECTED_RESULTS)


# ---- The prediction code, by module ----

SOURCES = {{}}

{sources}

{loader_source}

load_module = {loader_function}(SOURCES)
{module_aliases}


# ---- The fitted values ----

ARRAYS = [{arrays}]

MODEL = {model}

CHECK_INPUTS = {inputs}

EXPECTED_RESULTS = {expected}

if __name__ == "__main__":
    {command_function}(predict, self_check)
'''


def serialize_model(model: FittedModel) -> bytes:
    """Return the Python source that reproduces the predictions of `model`."""
    root_modules = _list_root_modules(map(type, walk_structs(model.pipeline)))
    literals = LiteralFormatter()
    pipeline_literal = literals.format_value(model.pipeline)
    inputs = self_test.create_self_test(model.pipeline).inputs
    expected = model.predict(pd.DataFrame(inputs), allow_withdrawn=True)
    return _SCRIPT_TEMPLATE.format(
        about=_format_header_comment(model, list(expected.columns)),
        predict_function=format_reference(standalone.predict_frame),
        check_function=format_reference(standalone.run_self_check),
        command_function=format_reference(standalone.run_command),
        # The formatter uses double quotes, so no module contains this string's delimiter.
        sources="\n".join(
            f"SOURCES[{name!r}] = r'''{source}'''\n"
            for name, source in collect_sources(root_modules).items()
        ),
        loader_source=read_source(loader.__name__),
        loader_function=loader.create_loader.__name__,
        module_aliases="\n".join(
            f"{format_module_alias(name)} = load_module({name!r})" for name in root_modules
        ),
        arrays="".join(f"\n{array}," for array in literals.packed_arrays),
        model=pipeline_literal,
        inputs=literals.format_value(inputs),
        expected=literals.format_value(expected.drop(columns="reason").to_dict("list")),
    ).encode()


def collect_exportable_sources() -> dict[str, str]:
    """Return every source that `serialize_model` can read for any model, by module name."""
    type_tree = walk_structs(msgspec.inspect.type_info(AnyPipeline))
    classes = (node.cls for node in type_tree if isinstance(node, msgspec.inspect.StructType))
    return collect_sources([loader.__name__, *_list_root_modules(classes)])


def _list_root_modules(classes: Iterable[type]) -> list[str]:
    return sorted({standalone.__name__, *(cls.__module__ for cls in classes)})


def _format_header_comment(model: FittedModel, result_columns: list[str]) -> str:
    """Return the wrapped comment that describes the model, its inputs and `result_columns`."""
    paragraphs = [
        *header.describe_model(model),
        header.describe_embedded_data(model),
        "",
        "Inputs:",
        *(f"  {header.describe_input(column)}" for column in model.pipeline.preprocessor.inputs),
        "",
        f"Results: {', '.join(result_columns)}.",
        f"Interval: {model.interval}",
    ]
    lines = (
        line
        for paragraph in paragraphs
        for line in textwrap.wrap(
            header.escape_nonprintable(paragraph), LINE_WIDTH - 2, subsequent_indent="    "
        )
        or [""]
    )
    return "\n".join(f"# {line}".rstrip() for line in lines)
