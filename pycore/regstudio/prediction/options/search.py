"""The options of a hyperparameter search. Has no heavy imports."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from regstudio.base.settings import SearchRange, Settings, declare_setting, require_between

MAX_CANDIDATES = 500
SEARCH_METHOD_LABELS = {
    "manual": "Manual",
    "grid": "Grid search",
    "random": "Random search",
    "lhs": "Latin hypercube",
}
_WHEN_SEARCHING = {"search": ("grid", "random", "lhs")}


class SearchChoice(Struct, frozen=True, forbid_unknown_fields=True):
    settings: dict[str, Any]


class SearchOptions(Settings, frozen=True):
    """The search method, sample count, ranking criterion and ranges."""

    search: Annotated[
        Literal["manual", "grid", "random", "lhs"],
        declare_setting(
            "Tuning",
            "Use the settings as given, or search for better ones. "
            "A Latin hypercube covers the ranges evenly with few candidates.",
            choices=SEARCH_METHOD_LABELS,
        ),
    ] = "manual"
    samples: Annotated[
        int,
        require_between(1, MAX_CANDIDATES),
        declare_setting(
            "Search samples",
            "Candidates to draw. Each is one fit; 8 to 20 usually do.",
            when={"search": ("random", "lhs")},
        ),
    ] = 12
    rank_by: Annotated[
        Literal["validation", "cross_validation"],
        declare_setting(
            "Rank candidates by",
            "Cross-validation is steadier on a small table, and takes a fit for each fold.",
            choices={"validation": "Validation rows", "cross_validation": "Cross-validation"},
            when=_WHEN_SEARCHING,
        ),
    ] = "validation"
    ranges: Annotated[
        dict[str, SearchRange],
        declare_setting(
            "Search ranges",
            "The settings to vary, each from low to high. With none, the model's usual ranges.",
            when=_WHEN_SEARCHING,
        ),
    ] = {}  # noqa: RUF012 (msgspec copies an empty default)
    fold_settings: Annotated[
        tuple[SearchChoice, ...],
        Meta(max_length=20),
        declare_setting(
            "Settings of the folds",
            "What a search chose without each fold, and then with all. They give the scores.",
            hidden=True,
        ),
    ] = ()
