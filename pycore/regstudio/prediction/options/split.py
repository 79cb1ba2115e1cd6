"""The options of the training, validation and test split."""

import math
from typing import Annotated, Literal

from msgspec import field

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_number
from regstudio.base.notes import Fix
from regstudio.base.settings import Settings, declare_setting, require_between

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")
PART_LABELS = {"train": "Training", "validation": "Validation", "test": "Test"}
# The keys of a record's metrics.
SCORE_LABELS = PART_LABELS | {
    "cross_validation": "Cross-validation",
    "known_groups": "Known groups",
}
SplitMethod = Literal[
    "auto", "random", "repeats", "group", "regime", "regime_holdout", "time", "row_order"
]
FIXED_SPLIT = (70.0, 15.0, 15.0)  # for options that need fixed parts, if `split` is None


class SplitOptions(Settings, frozen=True, kw_only=True):
    """The percentage of rows in each part, and the method that assigns them."""

    split: Annotated[
        tuple[Annotated[float, require_between(0, 100)], ...] | None,
        declare_setting(
            "Training, validation and test (%)",
            "Three percentages that add up to 100 fix the parts: the model learns from the first, "
            "choices are made on the second, and the third only measures the result.",
            blank="Cross-validate, then fit every row",
            presets={
                "Cross-validate": None,
                "70 / 15 / 15": (70, 15, 15),
                "80 / 10 / 10": (80, 10, 10),
                "60 / 20 / 20": (60, 20, 20),
                "No rows held out": (100, 0, 0),
            },
        ),
    ] = None
    split_by: Annotated[
        SplitMethod,
        declare_setting(
            "Split by",
            "Rows are held out as new rows will differ: more of the same, a new source or regime, "
            "or later. Left automatic, repeats, groups and time order are found from the values.",
            choices={
                "auto": "Automatic",
                "random": "Random rows",
                "repeats": "Repeats: rows with equal features stay in one part",
                "group": "Source: each stays in one part",
                "regime": "Regime: each is shared among the parts",
                "regime_holdout": "Regime: each stays in one part",
                "time": "Time: train on the past, test on the latest",
                "row_order": "Row order: train on the first rows, test on the last",
            },
        ),
    ] = "auto"
    split_column: Annotated[
        str | None,
        declare_setting(
            "Split column",
            "The column that gives each row's source, regime or time.",
            when={"split_by": ("auto", "group", "regime", "regime_holdout", "time")},
            blank="None",
            column=True,
        ),
    ] = None
    regimes: Annotated[
        Annotated[int, require_between(2, 50)] | None,
        declare_setting(
            "Regimes to find",
            "Finds this many regimes by k-means on the number features, in place of a column.",
            when={"split_by": ("regime", "regime_holdout"), "split_column": (None,)},
            blank="Use the split column",
        ),
    ] = None
    assign: Annotated[
        dict[str, Part],
        declare_setting(
            "Assigned sources",
            "Puts sources or regimes in the parts you name. Validation or test then holds only "
            "those you gave it; the other sources are shared at random among the other parts.",
            choices=PART_LABELS,
            when={"split_by": ("auto", "group", "regime_holdout")},
        ),
    ] = field(default_factory=dict)
    group_effects: Annotated[
        bool,
        declare_setting(
            "Use each known source's own effect",
            "A row from a source that training had gets that source's effect, and narrower bounds.",
            when={"split_by": ("auto", "group")},
            expert=True,
        ),
    ] = True

    def __post_init__(self) -> None:
        if self.split is None:
            return
        total = sum(self.split)
        if len(self.split) == 3 and self.split[0] > 0 and math.isclose(total, 100, abs_tol=0.11):
            return
        percentages = list(FIXED_SPLIT)
        if len(self.split) in (2, 3) and self.split[0] > 0:
            weights = self.split if len(self.split) == 3 else (self.split[0], 0, self.split[1])
            percentages = [round(100 * weight / total, 2) for weight in weights]
        raise StudioError(
            "The split must be three percentages (training, validation and test) that add up to "
            f"100, the first above zero, "
            f"not {format_list(map(format_number, self.split)) or 'nothing'}.",
            Fix(f"Use {' / '.join(map(format_number, percentages))}", {"split": percentages}),
            option="split",
        )
