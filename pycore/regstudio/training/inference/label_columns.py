"""Recognition of repeated values that describe their rows, and do not label groups of them."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.data.column_selection import has_label_name, tokenize_name
from regstudio.data.columns import count_codes, to_codes
from regstudio.prediction.preprocessing.options import DEFAULT_MAX_LEVELS

_CODE_TOKENS = frozenset({"code", "type", "typ", "kind", "class", "category", "zip", "postcode"})
_MIN_SENTENCES, _MAX_SENTENCES = 11, 5_000
_MIN_SENTENCE_WORDS = 3
_MIN_ROWS_PER_LEVEL = 3
_MIN_SERIAL_DENSITY = 0.5  # the fraction of the integers in their range that serial numbers use
_WORD = re.compile(r"\w\w+")


def has_code_name(name: str) -> bool:
    return not _CODE_TOKENS.isdisjoint(tokenize_name(name))


def is_code_list(name: str, levels: Array, codes: Array) -> bool:
    """Return whether whole numbers come from a fixed list, to which new rows will also keep.

    The labels of lots and individuals are instead serial numbers, or their rows are adjacent.
    `levels` are the distinct numbers, and `codes` each row's index into them.
    """
    is_scattered = np.count_nonzero(np.diff(codes)) >= len(codes) / 2
    is_serial = len(levels) > _MIN_SERIAL_DENSITY * (np.nanmax(levels) - np.nanmin(levels))
    has_long_series = len(codes) >= 5 * len(levels)
    if has_label_name(name) and not has_code_name(name):
        return False
    return bool(is_scattered and has_long_series and (has_code_name(name) or not is_serial))


def count_sentences(column: pd.Series) -> int:
    """Return the number of labels if they are sentences, and otherwise 0.

    Sentences have three words or more, and combine words that the others have too. Most names have
    a word of their own, and numbered labels differ in characters that are not words.
    """
    codes, labels = to_codes(column)
    used_codes = np.flatnonzero(count_codes(codes, len(labels)))[:_MAX_SENTENCES]
    # With enough rows for an effect of each label, words could only lose information.
    has_own_effects = len(used_codes) <= min(DEFAULT_MAX_LEVELS, len(codes) / _MIN_ROWS_PER_LEVEL)
    if len(used_codes) < _MIN_SENTENCES or has_own_effects:
        return 0
    sentences = [frozenset(_WORD.findall(labels[code].lower())) for code in used_codes]
    label_counts = Counter(word for words in sentences for word in words)
    word_count = sum(count for word, count in label_counts.items() if word.isalpha())
    own_word_count = sum(any(label_counts[word] == 1 for word in words) for words in sentences)
    is_text = (
        word_count >= _MIN_SENTENCE_WORDS * len(sentences)
        and own_word_count <= len(sentences) / 2
        and len(set(sentences)) >= 0.8 * len(sentences)
    )
    return len(sentences) * is_text
