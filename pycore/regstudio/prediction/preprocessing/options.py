"""Declarations of the preprocessing options and target transform names."""

from typing import Annotated, Literal

from regstudio.base.errors import StudioError
from regstudio.base.settings import Settings, declare_setting, require_above, require_between

TransformName = Literal["none", "log", "log10", "sqrt", "box_cox", "yeo_johnson"]
TRANSFORM_LABELS: dict[str, str] = {
    "none": "None",
    "log": "Natural logarithm",
    "log10": "Base-10 logarithm",
    "sqrt": "Square root",
    "box_cox": "Box–Cox",
    "yeo_johnson": "Yeo–Johnson",
}

DEFAULT_MAX_LEVELS = 60

Encoding = Literal[
    "plain",
    "log",
    "category",
    "effects",
    "text",
    "degrees",
    "radians",
    "hours",
    "weekdays",
    "months",
    "days_of_year",
]


class PreprocessingOptions(Settings, frozen=True, kw_only=True):
    """Options for imputation, scaling, and the encoding of categories and text."""

    infer_encodings: Annotated[
        bool,
        declare_setting(
            "Infer encodings",
            "Finds codes, cycles, log scales, sentences, categories with many levels and "
            "informative gaps in the training rows, unless the split holds out none.",
        ),
    ] = True
    encodings: Annotated[
        dict[str, Encoding],
        declare_setting(
            "Encoding",
            "How a column becomes terms, whatever is inferred.",
            choices={
                "plain": "As usual for its kind",
                "log": "Logarithm",
                "category": "Category",
                "effects": "Each level's shrunken effect",
                "text": "Text",
                "degrees": "Cycle of 360",
                "radians": "Cycle of 2π",
                "hours": "Cycle of 24",
                "weekdays": "Cycle of 7",
                "months": "Cycle of 12",
                "days_of_year": "Cycle of 365.25",
            },
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012 (msgspec copies the default for each instance)
    missing_indicators: Annotated[
        dict[str, bool],
        declare_setting(
            "Missing indicator",
            "Whether a number column has a term that is 1 where it is empty, whatever is inferred.",
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012
    missing_numbers: Annotated[
        Literal["median", "mean", "zero", "drop"],
        declare_setting(
            "Missing numbers",
            "What stands in for an empty number. A missing date takes the mean or the median.",
            choices={"median": "Median", "mean": "Mean", "zero": "Zero", "drop": "Drop the row"},
        ),
    ] = "median"
    missing_categories: Annotated[
        Literal["level", "most_frequent", "drop"],
        declare_setting(
            "Missing categories",
            "What stands in for an empty category.",
            choices={
                "level": "A level of its own",
                "most_frequent": "The most frequent level",
                "drop": "Drop the row",
            },
        ),
    ] = "level"
    scaling: Annotated[
        Literal["standard", "min_max", "max_abs", "none"],
        declare_setting(
            "Scaling",
            "Puts numbers and dates on a common scale. Indicators and word weights are not scaled.",
            choices={
                "standard": "Standard (mean 0, standard deviation 1)",
                "min_max": "Min–max (a chosen range)",
                "max_abs": "Max-abs (zero stays zero)",
                "none": "None",
            },
        ),
    ] = "standard"
    scale_min: Annotated[
        float,
        require_between(-1e6, 1e6),
        declare_setting(
            "Scaled minimum",
            "What the smallest training value becomes.",
            when={"scaling": ("min_max",)},
        ),
    ] = 0.0
    scale_max: Annotated[
        float,
        require_between(-1e6, 1e6),
        declare_setting(
            "Scaled maximum",
            "What the largest training value becomes.",
            when={"scaling": ("min_max",)},
        ),
    ] = 1.0
    categories: Annotated[
        Literal["reference", "one_hot", "ordinal", "exclude"],
        declare_setting(
            "Categories",
            "How categories become numbers. Levels are sorted, and the first is the reference.",
            choices={
                "reference": "One-hot, with a reference level",
                "one_hot": "One-hot, every level",
                "ordinal": "Ordinal codes (0, 1, 2, …)",
                "exclude": "Leave categories out",
            },
        ),
    ] = "reference"
    max_levels: Annotated[
        int,
        require_between(2, 5000),
        declare_setting(
            "Most levels per category",
            "Past this many levels, the rarest are pooled into one. At the default, a category "
            "with more is encoded by its levels' effects instead.",
            when={"categories": ("reference", "one_hot")},
        ),
    ] = DEFAULT_MAX_LEVELS
    text_terms: Annotated[
        Annotated[int, require_between(1, 1_000_000)] | None,
        declare_setting(
            "Most terms per text column",
            "Keeps the terms that occur in the most rows, and never more than fit in memory.",
            blank="One per ten training rows, from 10 to 500",
            expert=True,
        ),
    ] = None
    text_idf: Annotated[
        Literal["smooth", "plain", "textbook"],
        declare_setting(
            "Term weighting (IDF)",
            "The weight of a term that occurs in d of the n training rows.",
            choices={
                "smooth": "Smooth: ln((1 + n) / (1 + d)) + 1",
                "plain": "Plain: ln(n / d) + 1",
                "textbook": "Textbook: ln(n / (1 + d)), which can be negative",
            },
            expert=True,
        ),
    ] = "smooth"
    text_min_ngram: Annotated[
        int,
        require_between(1, 5),
        declare_setting("Fewest words in a term", "1 counts single words.", expert=True),
    ] = 1
    text_max_ngram: Annotated[
        int,
        require_between(1, 5),
        declare_setting(
            "Most words in a term", "2 also counts pairs such as “not worn”.", expert=True
        ),
    ] = 1
    text_lowercase: Annotated[
        bool,
        declare_setting(
            "Ignore case in text", "Counts “Rust” and “rust” as one word.", expert=True
        ),
    ] = True
    text_min_share: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "Rarest term",
            "Leaves out terms found in less than this fraction of rows, such as typing errors.",
            expert=True,
        ),
    ] = 0.0
    text_max_share: Annotated[
        float,
        require_above(0, 1),
        declare_setting(
            "Commonest term",
            "Leaves out terms found in more than this fraction of rows, such as boilerplate.",
            expert=True,
        ),
    ] = 1.0
    text_stop_words: Annotated[
        tuple[str, ...],
        declare_setting("Stop words", "Words to leave out of text columns.", expert=True),
    ] = ()

    def __post_init__(self) -> None:
        if self.scale_min >= self.scale_max:
            message = (
                f"The scaled maximum ({self.scale_max:g}) must be greater than "
                f"the scaled minimum ({self.scale_min:g})."
            )
            raise StudioError(message, option="scale_max")
        if self.text_min_ngram > self.text_max_ngram:
            message = (
                f"The most words in a term ({self.text_max_ngram}) cannot be less than "
                f"the fewest ({self.text_min_ngram})."
            )
            raise StudioError(message, option="text_max_ngram")
        if self.text_min_share > self.text_max_share:
            message = (
                f"The fraction for the commonest term ({self.text_max_share:g}) cannot be below "
                f"that for the rarest ({self.text_min_share:g})."
            )
            raise StudioError(message, option="text_max_share")
