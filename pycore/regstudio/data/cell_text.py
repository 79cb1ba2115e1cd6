"""The text of cells and column names, for both reading and writing tables."""

import datetime
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from regstudio.base.arrays import Array

_INVISIBLE_CHARACTERS = " \t\n\r\xa0\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
_FORMULA_ESCAPE = re.compile(r"""(?<![^,;\s])'(?=[\s"']*+[-=+@＝＋－＠])""")


def normalize_text(text: str) -> str:
    """Strip whitespace and invisible characters from `text`, and normalise it to NFC."""
    text = text.strip(_INVISIBLE_CHARACTERS)
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))


def remove_formula_escapes(text: str) -> str:
    """Remove the apostrophes that `csv_writer` inserts, so that names it wrote can be matched."""
    return _FORMULA_ESCAPE.sub("", text)


def format_cell_value(value: object) -> str:
    """Return the CSV text of a workbook or DataFrame `value`."""
    if isinstance(value, float):
        return float.__repr__(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def to_object_array(items: Sequence[object]) -> Array:
    return np.fromiter(items, object, len(items))


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Return `names` with repeats renamed "name (2)", "name (3)" and so on."""
    reserved_names, previous_names, unique_names = set(names), set(), []
    for name in names:
        unique_name, suffix = name, 1
        while name in previous_names and unique_name in reserved_names:
            suffix += 1
            unique_name = f"{name} ({suffix})"
        previous_names.add(name)
        reserved_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names
