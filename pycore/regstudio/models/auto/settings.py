"""The automatic model's settings, including the plan that records the selected members."""

from typing import Annotated, Any

import msgspec

from regstudio.base.settings import Settings, declare_setting, require_above, require_between
from regstudio.prediction.predictors.blend import MAX_BLEND_MEMBERS
from regstudio.prediction.preprocessing.options import TransformName


class BlendMember(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The specification of one member of a blend, as stored in a plan."""

    model: str
    settings: dict[str, Any] = {}
    transform: TransformName = "none"  # of the target, for this member alone
    warped: bool = False  # whether skewed features get the asinh transform
    rows: Annotated[int, msgspec.Meta(ge=100)] | None = None  # sample size; None for all rows
    weight: Annotated[float, require_above(0, 100)] = 1.0


class FoldPlan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The blend that a search chose without the rows that one fold holds out."""

    members: Annotated[
        tuple[BlendMember, ...], msgspec.Meta(min_length=1, max_length=MAX_BLEND_MEMBERS)
    ]


class AutoSettings(Settings, frozen=True):
    """The limits of the search, or a plan that replaces it."""

    seconds: Annotated[
        float,
        require_between(0, 3600),
        declare_setting(
            "Time budget (seconds)",
            "The search ends sooner if nothing is left to try. With 0, it fits one quick model.",
        ),
    ] = 20.0
    candidates: Annotated[
        Annotated[int, require_between(1, 500)] | None,
        declare_setting(
            "Most candidates",
            "With time to spare, a limit here gives the same model on any machine.",
            blank="as many as time allows",
            expert=True,
        ),
    ] = None
    store_rows: Annotated[
        bool,
        declare_setting(
            "Store training rows",
            "Keeps kernel members exact. Anyone who has the model can then read its training rows.",
            expert=True,
        ),
    ] = False
    plan: Annotated[
        tuple[BlendMember, ...],
        msgspec.Meta(max_length=MAX_BLEND_MEMBERS),
        declare_setting(
            "Plan",
            "The members and weights that a search chose. With a plan there is no search.",
            hidden=True,
        ),
    ] = ()
    fold_plans: Annotated[
        tuple[FoldPlan, ...],
        msgspec.Meta(max_length=20),
        declare_setting(
            "Plans of the folds",
            "For each fold, what the search chose without it. They give the scores.",
            hidden=True,
        ),
    ] = ()
