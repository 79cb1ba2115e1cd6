"""Import of models that other programs saved, with one reader module per program."""

from typing import Protocol

from regstudio.base.errors import StudioError
from regstudio.prediction.multi_output import PipelineAndRecord


class ModelReader(Protocol):
    """A reader module. Its `read_model` builds the result with `build_imported_model`."""

    PROGRAM: str

    def matches_format(self, data: bytes) -> bool: ...
    def read_model(self, data: bytes) -> PipelineAndRecord: ...


def import_model(data: bytes) -> PipelineAndRecord:
    """Convert `data` with the first reader that recognises its content."""
    from regstudio.exchange.importers import bbnet, lrs

    readers: list[ModelReader] = [lrs, bbnet]
    for reader in readers:
        if reader.matches_format(data):
            try:
                return reader.read_model(data)
            except (ValueError, ArithmeticError, RecursionError) as error:
                raise StudioError(
                    f"This {reader.PROGRAM} file is damaged, or is of a kind that cannot be "
                    f"imported ({error!s:.200}). Export the model again."
                ) from None
    programs = " or ".join(reader.PROGRAM for reader in readers)
    raise StudioError(
        "This is not a model file. Choose an .rsmodel saved by Regression Studio, or a model "
        f"exported from {programs}."
    )
