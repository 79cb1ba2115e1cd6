"""Matching a table's column names to the names that a model expects."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.data.cell_text import remove_formula_escapes


def _casefold_name(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _strip_punctuation(name: str) -> str:
    """Casefold `name` and strip punctuation, except meaningful signs as in "Na+" and "fat %"."""
    return re.sub(r"[^\w%+<>$€£#]|_", "", _casefold_name(name))


def match_names(
    expected: list[str], names: list[str], overrides: Mapping[str, str]
) -> dict[str, str]:
    """Return a mapping from `expected` names to the column `names` that match them.

    `overrides` takes precedence. The other names are compared under increasingly lenient
    normalisations, and only one-to-one matches are accepted.
    """
    for expected_name, column in overrides.items():
        if expected_name not in expected:
            message = (
                f"“{expected_name}” is not needed. "
                f"The columns needed are {format_quoted_list(expected, 20)}."
            )
            raise StudioError(message, option="columns")
        if column not in names:
            message = f"The file has no column “{column}”. It has {format_quoted_list(names, 20)}."
            raise StudioError(message, option="columns")
    mapping = dict(overrides)
    normalizers: tuple[Callable[[str], str], ...] = (
        str,
        remove_formula_escapes,
        _casefold_name,
        _strip_punctuation,
    )
    for normalize in normalizers:
        used_names = set(mapping.values())
        unmatched = _index_by_unique_key(
            normalize, (name for name in expected if name not in mapping)
        )
        unused = _index_by_unique_key(normalize, (name for name in names if name not in used_names))
        pairs = ((name, unused[key]) for key, name in unmatched.items() if key in unused)
        mapping |= {
            name: column for name, column in pairs if not _has_si_prefix_conflict(name, column)
        }
    return {name: mapping[name] for name in expected if name in mapping}


def _has_si_prefix_conflict(*names: str) -> bool:
    """Return whether `names` have conflicting SI prefixes, as in "Power (mW)" and "Power (MW)".

    All-uppercase and all-lowercase names are ignored, as their case does not identify the prefix.
    """
    mixed_case = (name for name in names if not name.isupper() and not name.islower())
    return (
        len({match[1] for name in mixed_case if (match := re.search(r"[(\[]([mM])[A-ZΩ]", name))})
        > 1
    )


def _index_by_unique_key(normalize: Callable[[str], str], names: Iterable[str]) -> dict[str, str]:
    """Return `names` by normalised key, omitting empty and duplicate keys."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(normalize(name), []).append(name)
    return {key: group[0] for key, group in groups.items() if key and len(group) == 1}


def find_similar_names(expected_name: str, names: Sequence[str]) -> list[str]:
    """Return up to two `names` like `expected_name`: misspelt, shortened or with a unit added."""
    key = _strip_punctuation(expected_name)

    def compute_similarity(name: str) -> float:
        short, long = sorted((key, _strip_punctuation(name)), key=len)
        is_substring = len(short) >= 3 and short in long
        return max(difflib.SequenceMatcher(None, short, long).ratio(), 0.7 if is_substring else 0.0)

    scores = {name: compute_similarity(name) for name in names}
    return sorted((n for n in names if scores[n] >= 0.7), key=lambda n: -scores[n])[:2]
