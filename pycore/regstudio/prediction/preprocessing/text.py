"""Encoding of text columns as L2-normalized TF-IDF, with IDF weights from the training rows."""

import heapq
import re
from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array, FittedStruct, check_invariant, make_strided_slice
from regstudio.base.memory import iter_chunks
from regstudio.data.columns import count_codes, to_codes
from regstudio.prediction.preprocessing.encoder import Encoder, FlagCause, InputColumn, Term
from regstudio.prediction.preprocessing.options import PreprocessingOptions

_WORD_PATTERN = re.compile(r"\w\w+")
# Above this many terms (about 50 MB), the counter discards the less frequent half.
_MAX_COUNTED_TERMS = 400_000
_MAX_CHECKED_ROWS = 2_000
_MAX_UNKNOWN_FRACTION = 0.02


class Tokenizer(
    FittedStruct,
    frozen=True,
    kw_only=True,
    rename={"min_ngram": "shortest", "max_ngram": "longest"},
):
    """Splits text into word n-grams, after removing `stop_words`."""

    lowercase: bool
    min_ngram: int
    max_ngram: int
    stop_words: tuple[str, ...]

    def __post_init__(self) -> None:
        check_invariant(1 <= self.min_ngram <= self.max_ngram <= 5, "n-grams of 1 to 5 words")

    def __call__(self, text: str) -> list[str]:
        words = _WORD_PATTERN.findall(text.lower() if self.lowercase else text)
        if self.stop_words:
            words = [word for word in words if word not in self.stop_words]
        if self.max_ngram == 1:
            return words
        return [
            " ".join(words[start : start + length])
            for length in range(self.min_ngram, self.max_ngram + 1)
            for start in range(len(words) - length + 1)
        ]


class TextEncoder(
    Encoder,
    frozen=True,
    kw_only=True,
    tag="text",
    rename={"tokenizer": "tokeniser", "idf_weights": "weights"},
):
    """Encodes text as a TF-IDF vector of unit norm over a fixed `vocabulary`."""

    tokenizer: Tokenizer
    vocabulary: tuple[str, ...]
    idf_weights: tuple[float, ...]
    flags_unknown_words: bool = False

    def __post_init__(self) -> None:
        check_invariant(len(self.idf_weights) == len(self.vocabulary), "one weight per term")
        check_invariant(
            all(abs(weight) < 100 for weight in self.idf_weights), "IDF weights in (-100, 100)"
        )
        self.check_name_length(len(self.vocabulary))

    def list_terms(self) -> list[Term]:
        name = self.input.name
        return [Term(name=f"{name}: {term}", column=name) for term in self.vocabulary]

    def encode_column(self, column: pd.Series, out: Array) -> None:
        term_count = len(self.vocabulary)
        for rows in iter_chunks(len(column), 8 * term_count + 1000):
            codes, texts = to_codes(column.iloc[rows])
            term_indices = [self._find_term_indices(text) for text in texts]
            flat_indices = [
                row * term_count + index
                for row, indices in enumerate(term_indices)
                for index in indices
            ]
            cells, counts = np.unique(np.array(flat_indices, dtype=np.intp), return_counts=True)
            text_indices, indices = np.divmod(cells, max(term_count, 1))
            values = counts * np.array(self.idf_weights)[indices]
            norms = np.sqrt(np.bincount(text_indices, values**2))[text_indices]
            # Missing cells have code -1, which selects the extra row of zeros.
            vectors = np.zeros((len(texts) + 1, term_count))
            divisors = np.where(norms > 0, norms, 1)
            vectors[text_indices, indices] = values / divisors
            out[rows] = vectors[codes]

    def compute_flags(self, column: pd.Series) -> dict[FlagCause, Array]:
        """Flag missing text, and text with no known word, unless the training rows had such."""
        flags: dict[FlagCause, Array] = {}
        if not self.input.missing_count:
            flags["imputed"] = column.isna().to_numpy()
        if self.flags_unknown_words:
            flags["unknown_words"] = _detect_unknown_text(
                self.tokenizer, column, {*self.vocabulary}
            )
        return flags

    def describe_fill_value(self) -> str:
        return "(no words)"

    def _find_term_indices(self, text: str) -> list[int]:
        index_by_term = self._index_by_term
        return [index_by_term[term] for term in self.tokenizer(text) if term in index_by_term]

    @cached_property
    def _index_by_term(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.vocabulary)}


def get_vocabulary_limit(row_count: int, options: PreprocessingOptions) -> int:
    """Return `options.text_terms`, or by default one term per ten rows, clipped to [10, 500]."""
    return options.text_terms or min(500, max(10, row_count // 10))


def fit_text_encoder(
    name: str, column: pd.Series, options: PreprocessingOptions, max_terms: int
) -> tuple[TextEncoder, int]:
    """Return an encoder of at most `max_terms` terms, and the number of eligible terms."""
    stop_words = {word.strip() for word in options.text_stop_words}
    tokenizer = Tokenizer(
        lowercase=options.text_lowercase,
        min_ngram=options.text_min_ngram,
        max_ngram=options.text_max_ngram,
        stop_words=tuple(
            sorted(word.lower() if options.text_lowercase else word for word in stop_words)
        ),
    )
    codes, texts = to_codes(column)
    row_count = len(codes)
    frequency = _count_document_frequency(tokenizer, texts, count_codes(codes, len(texts)).tolist())
    min_fraction, max_fraction = options.text_min_share, options.text_max_share
    eligible = [
        term
        for term, count in frequency.items()
        # A term of a single row could identify it, and says nothing about other rows.
        if count > 1 and min_fraction <= count / row_count <= max_fraction
    ]
    vocabulary = sorted(
        heapq.nsmallest(max_terms, eligible, key=lambda term: (-frequency[term], term))
    )
    document_counts = np.array([frequency[term] for term in vocabulary], dtype=np.float64)
    idf_weights = {
        "smooth": np.log((1 + row_count) / (1 + document_counts)) + 1,
        "plain": np.log(row_count / document_counts) + 1,
        "textbook": np.log(row_count / (1 + document_counts)),
    }[options.text_idf]
    encoder = TextEncoder(
        input=InputColumn(name=name, kind="text", missing_count=int((codes < 0).sum())),
        tokenizer=tokenizer,
        vocabulary=tuple(vocabulary),
        idf_weights=tuple(idf_weights.tolist()),
    )
    return fit_unknown_word_flag(encoder, column), len(eligible)


def fit_unknown_word_flag(encoder: TextEncoder, column: pd.Series) -> TextEncoder:
    """Flag text with no known word if few rows of `column` lack the whole vocabulary."""
    known_terms = {*encoder.vocabulary}
    sample = column.iloc[make_strided_slice(len(column), _MAX_CHECKED_ROWS)]
    fraction = _detect_unknown_text(encoder.tokenizer, sample, known_terms).mean()
    is_rare = bool(known_terms and fraction <= _MAX_UNKNOWN_FRACTION)
    return replace(encoder, flags_unknown_words=is_rare)


def _detect_unknown_text(tokenizer: Tokenizer, column: pd.Series, known_terms: set[str]) -> Array:
    """Return a mask of the rows that have terms, but none of `known_terms`."""
    codes, texts = to_codes(column)
    is_unknown = [bool(terms) and known_terms.isdisjoint(terms) for terms in map(tokenizer, texts)]
    return np.array([*is_unknown, False])[codes]


def _count_document_frequency(
    tokenizer: Tokenizer, texts: list[str], row_counts: list[int]
) -> Counter[str]:
    """Count the rows that contain each term. `texts[i]` occurs in `row_counts[i]` rows."""
    frequency: Counter[str] = Counter()
    for text, row_count in zip(texts, row_counts, strict=True):
        terms = dict.fromkeys(tokenizer(text), row_count)
        if row_count:
            frequency.update(terms if row_count > 1 else terms.keys())  # keys() uses the C counter
        if len(frequency) > _MAX_COUNTED_TERMS:
            frequency = Counter(dict(frequency.most_common(_MAX_COUNTED_TERMS // 2)))
    return frequency
