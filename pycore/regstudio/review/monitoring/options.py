"""Monitoring options: the column roles and the limits of the revalidation triggers."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_above, require_between

Period = Literal["day", "week", "month", "quarter", "year"]
_PositiveLimit = Annotated[float, require_above(0)] | None
_FractionLimit = Annotated[float, require_between(0, 1)] | None
_FROM_MODEL = "from the model"


def _declare_column(label: str, help: str) -> object:
    return declare_setting(label, help, blank="automatic", column=True)


class ColumnRoles(Settings, frozen=True):
    """The column for each role. None infers it from its name or kind; "" disables the role."""

    outcome: Annotated[str | None, _declare_column("Outcome", "What was measured later.")] = None
    prediction: Annotated[str | None, _declare_column("Prediction", "What was predicted.")] = None
    lower: Annotated[str | None, _declare_column("Lower bound", "The interval's low end.")] = None
    upper: Annotated[str | None, _declare_column("Upper bound", "The interval's high end.")] = None
    status: Annotated[str | None, _declare_column("Status", "Whether the row was flagged.")] = None
    group_by: Annotated[str | None, _declare_column("Group", "Also score each of its values.")] = (
        None
    )
    date: Annotated[str | None, _declare_column("Date", "Also score each period of time.")] = None
    period: Annotated[
        Period | None,
        declare_setting(
            "Period",
            "The stretch of time that is scored together.",
            choices={
                name: name.capitalize() for name in ("day", "week", "month", "quarter", "year")
            },
            blank="automatic",
        ),
    ] = None


class TriggerOptions(Settings, frozen=True):
    """The limits of the triggers. None uses the default that is derived from the model."""

    max_rmse: Annotated[
        _PositiveLimit, declare_setting("Highest RMSE", "In the target's units.", blank=_FROM_MODEL)
    ] = None
    max_bias: Annotated[
        _PositiveLimit,
        declare_setting(
            "Largest bias", "In the target's units, in either direction.", blank=_FROM_MODEL
        ),
    ] = None
    max_rank_error: Annotated[
        _PositiveLimit,
        declare_setting(
            "Highest mean rank error", "For ordered levels, in levels.", blank=_FROM_MODEL
        ),
    ] = None
    max_error_rate: Annotated[
        _FractionLimit,
        declare_setting(
            "Highest error rate", "For classes: the share that is wrong.", blank=_FROM_MODEL
        ),
    ] = None
    max_log_loss: Annotated[
        _PositiveLimit,
        declare_setting("Highest log loss", "For levels and classes.", blank=_FROM_MODEL),
    ] = None
    min_coverage: Annotated[
        _FractionLimit,
        declare_setting(
            "Lowest coverage", "The share of outcomes within their bounds.", blank=_FROM_MODEL
        ),
    ] = None
    max_flagged: Annotated[
        _FractionLimit,
        declare_setting(
            "Most flagged", "The share of rows unlike the training rows.", blank=_FROM_MODEL
        ),
    ] = None
    review_date: Annotated[
        str | None,
        declare_setting(
            "Review date", "As in 2030-06-30. It fires the day after.", blank="as approved"
        ),
    ] = None
    allow_for_chance: Annotated[
        bool,
        declare_setting(
            "Allow for chance", "Fire only if a score's whole 95% interval is past its limit."
        ),
    ] = True
