"""Export formats that work without Regression Studio. Exporters are imported lazily."""

from typing import TYPE_CHECKING, NamedTuple

from regstudio.base.errors import StudioError

if TYPE_CHECKING:
    from regstudio.prediction.fitted_model import FittedModel


class ExportFormat(NamedTuple):
    label: str
    help: str
    suffix: str


EXPORT_FORMATS = {
    "python": ExportFormat(
        "Python file",
        "Gives the same predictions, bounds and statuses with only NumPy and pandas.",
        ".py",
    ),
    "formula": ExportFormat(
        "Spreadsheet formula",
        "For linear models. Gives the prediction, without bounds.",
        ".txt",
    ),
    "bbnet": ExportFormat(
        "BBTools network",
        "For networks of number columns, with tanh or another of BBTools' activations. No bounds.",
        ".bbnet",
    ),
}


def export_model(model: FittedModel, format_name: str) -> bytes:
    """Serialise `model` in one of `EXPORT_FORMATS`. Raise StudioError if that is unsupported."""
    match format_name:
        case "python":
            from regstudio.exchange.exporters.script import serialize_model
        case "formula":
            from regstudio.exchange.exporters.formula import serialize_model
        case "bbnet":
            from regstudio.exchange.exporters.bbnet import serialize_model
        case _:
            raise StudioError(
                f"There is no export format “{format_name}”. "
                f"The formats are {', '.join(EXPORT_FORMATS)}.",
                option="format",
            )
    return serialize_model(model)
