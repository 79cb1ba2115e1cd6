"""Parsing of categorical and free-text columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regstudio.base.formatting import format_list
from regstudio.base.notes import Note
from regstudio.data.cell_text import remove_formula_escapes, to_object_array
from regstudio.data.columns import normalize_label
from regstudio.data.reading.cells import Array

_ALPHABETIC_TOKEN = re.compile(r"[^\W\d_]+")
_INTEGER_TEXT = re.compile(r"(-?[0-9]+)(?:\.0)?")


def is_free_text(texts: Array, row_count: int) -> bool:
    """Return whether the distinct `texts` are numerous and average at least three words."""
    if len(texts) <= min(200, max(10, row_count / 2)):
        return False
    sample = texts[:: len(texts) // 200 + 1]
    return sum(len(text.split()) for text in sample) >= 3 * len(sample)


def build_categorical(
    texts: Array, missing_mask: Array, codes: Array, known_categories: Sequence[str]
) -> pd.Categorical:
    """Return the column as a Categorical, spelled as in `known_categories`.

    `texts` and `missing_mask` have one item per distinct cell; `codes` has one per row.
    """
    names = texts[~missing_mask].tolist()
    if known_categories:
        names = _match_known_spellings(names, known_categories)
    elif all(map(_INTEGER_TEXT.fullmatch, names)):  # with a NaN, pandas writes 1 as 1.0
        names = [name.removesuffix(".0") for name in names]
    categories = sorted(set(names))
    category_codes = {category: i for i, category in enumerate(categories)}
    text_codes = np.full(len(texts), -1, np.int32)
    text_codes[~missing_mask] = [category_codes[name] for name in names]
    dtype = pd.CategoricalDtype(pd.Index(to_object_array(categories), dtype="str"))
    return pd.Categorical.from_codes(text_codes[codes], dtype=dtype, validate=False)


def find_canonical_spellings(texts: Array, counts: Array) -> dict[str, str]:
    """Map each case or spacing variant of a category to its most frequent spelling.

    Case is significant in symbols (mS and MS, Co and CO, AA and Aa). Short categories are therefore
    merged only if longer words in the column also vary in case, and mixed-case ones never are.
    """
    keys = to_object_array([normalize_label(text) for text in texts])
    repeated = pd.Series(keys, dtype=object).duplicated(keep=False).to_numpy()
    groups: dict[str, Counter[str]] = {}
    for key, text, count in zip(
        keys[repeated], texts[repeated], counts[repeated].tolist(), strict=True
    ):
        groups.setdefault(key, Counter())[text] += count
    cased_keys = {
        key for key, forms in groups.items() if len({" ".join(t.split()) for t in forms}) > 1
    }
    typo_keys = {key for key in cased_keys if all(map(_has_regular_case, groups[key]))}
    if not any(
        len(set(token)) >= 3 for key in typo_keys for token in _ALPHABETIC_TOKEN.findall(key)
    ):
        typo_keys = set()
    canonical: dict[str, str] = {}
    for key in groups.keys() - (cased_keys - typo_keys):
        mode = max(sorted(groups[key]), key=groups[key].__getitem__)
        canonical |= {text: mode for text in groups[key] if text != mode}
    return canonical


def _has_regular_case(text: str) -> bool:
    return all(
        token.islower() or token.isupper() or token.istitle()
        for token in _ALPHABETIC_TOKEN.findall(text)
    )


def build_respelling_note(name: str, spellings: Mapping[str, str]) -> Note:
    changes = format_list((f"“{typo}” as “{spellings[typo]}”" for typo in sorted(spellings)), 4)
    return Note(f"In “{name}”, case and spacing vary. Read {changes}.", column=name)


def check_similar_categories(name: str, column: pd.Categorical) -> Note | None:
    """Return a warning about similar categories that `find_canonical_spellings` did not merge."""
    first_by_key: dict[str, str] = {}
    for category in column.categories[:200].tolist():
        if (other := first_by_key.setdefault(_normalize_category(category), category)) != category:
            text = f"In “{name}”, “{other}” and “{category}” are separate levels."
            return Note(text, "warning", "If they are one, spell them alike.", column=name)
    return None


def _match_known_spellings(names: list[str], known_categories: Sequence[str]) -> list[str]:
    """Replace each name with the known category that it matches, if exactly one does.

    This reverses spreadsheet conversions such as 007 to 7 and true to TRUE.
    """
    exact = set(known_categories)
    if exact.issuperset(names):
        return names
    by_key: dict[str, str | None] = {}
    for category in known_categories:
        key = _normalize_category(category)
        by_key[key] = None if key in by_key else category
    return [
        name if name in exact else by_key.get(_normalize_category(name)) or name for name in names
    ]


def _normalize_category(name: str) -> str:
    """Return a comparison key that ignores case, spacing and zero padding."""
    name = remove_formula_escapes(name)
    if not re.fullmatch(r"-?[0-9]+(?:[.,][0-9]+)?", name):
        return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
    integer_part, _, fractional_part = name.replace(",", ".").partition(".")
    return f"{integer_part.lstrip('0')}.{fractional_part.rstrip('0')}"
