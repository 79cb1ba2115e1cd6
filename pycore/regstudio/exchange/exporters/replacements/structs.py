"""Replaces msgspec in an exported Python file. The values were validated before the export."""

from annotationlib import Format, get_annotations
from typing import ClassVar


class Struct:
    """Stores its arguments as attributes. Defaults are class attributes."""

    _positional_fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, kw_only: bool = False, **_: object) -> None:
        if not kw_only:
            annotations = get_annotations(cls, format=Format.STRING).items()
            fields = (name for name, annotation in annotations if "ClassVar" not in annotation)
            cls._positional_fields += tuple(fields)

    def __init__(self, *values: object, **fields: object) -> None:
        vars(self).update(zip(self._positional_fields, values, strict=False), **fields)


def replace(struct: Struct, **changes: object) -> Struct:
    return type(struct)(**vars(struct) | changes)
