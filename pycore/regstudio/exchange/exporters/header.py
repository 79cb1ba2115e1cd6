"""The description of a model in the header of an exported file."""

from regstudio.base.formatting import format_list, format_number, format_quoted_list
from regstudio.base.version import __version__
from regstudio.data.columns import format_date
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.preprocessing.encoder import InputColumn


def escape_nonprintable(text: str) -> str:
    """Escape line breaks and other non-printable characters, so that `text` stays on one line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def describe_model(model: FittedModel) -> list[str]:
    """Return the header lines that identify `model` and its origin."""
    record = model.record
    origin = f"Fitted on {record.fitted_rows:,} rows"
    if record.imported_from:
        origin = f"Trained in {record.imported_from}"
    return [
        f"Model {model.id}: “{record.name}” ({record.family}) for “{record.target}”.",
        f"{origin}. Exported by Regression Studio {__version__}.",
        "An export carries neither the approval nor the signature of its model file.",
    ]


def describe_input(column: InputColumn) -> str:
    """Return a line with the name, kind, and training range or categories of `column`."""
    line = f"“{column.name}”: {column.kind}"
    if column.low is not None and column.high is not None:
        low, high = map(
            format_date if column.kind == "date" else format_number, (column.low, column.high)
        )
        return f"{line}, from {low} to {high} in training"
    return (
        f"{line}, with the levels {format_quoted_list(column.categories, 20)}"
        if column.categories
        else line
    )


def describe_embedded_data(model: FittedModel) -> str:
    """Return a sentence that states which training data the exported file contains."""
    embedded_data = format_list(model.training_data_held)
    return (
        f"This file holds {embedded_data}: share it as you would those."
        if embedded_data
        else "This file holds no training rows."
    )
