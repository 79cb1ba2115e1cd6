"""Options for criteria, intended use, decisions and units. This module is fast to import."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_above, require_between

OptionalFraction = Annotated[float, require_between(0, 1)] | None
OptionalErrorLimit = Annotated[float, require_above(0)] | None
DecisionAction = Literal["approve", "approve_with_conditions", "reject", "suspend", "retire"]
ACTION_LABELS = {
    "approve": "Approve",
    "approve_with_conditions": "Approve with conditions",
    "reject": "Reject",
    "suspend": "Suspend",
    "retire": "Retire",
}
APPROVING_ACTIONS = ("approve", "approve_with_conditions")
_UNCHECKED_LABEL = "not checked"


class AcceptanceCriteria(Settings, frozen=True, omit_defaults=True):
    """Limits that the test results of a submitted model must meet."""

    max_rmse: Annotated[
        OptionalErrorLimit,
        declare_setting(
            "Highest RMSE", "On the test rows, in the target's units.", blank=_UNCHECKED_LABEL
        ),
    ] = None
    min_r2: Annotated[
        OptionalFraction,
        declare_setting("Lowest R²", "On the test rows, from 0 to 1.", blank=_UNCHECKED_LABEL),
    ] = None
    min_accuracy: Annotated[
        OptionalFraction,
        declare_setting(
            "Lowest accuracy",
            "The share of test rows given the right label.",
            blank=_UNCHECKED_LABEL,
        ),
    ] = None
    min_coverage: Annotated[
        OptionalFraction,
        declare_setting(
            "Lowest coverage",
            "The share of test rows within their interval.",
            blank=_UNCHECKED_LABEL,
        ),
    ] = None
    max_coverage: Annotated[
        OptionalFraction,
        declare_setting(
            "Highest coverage", "Above it, intervals are needlessly wide.", blank=_UNCHECKED_LABEL
        ),
    ] = None
    max_group_rmse: Annotated[
        OptionalErrorLimit,
        declare_setting(
            "Highest RMSE of any group", "On each group's test rows.", blank=_UNCHECKED_LABEL
        ),
    ] = None
    min_group_accuracy: Annotated[
        OptionalFraction,
        declare_setting(
            "Lowest accuracy of any group", "On each group's test rows.", blank=_UNCHECKED_LABEL
        ),
    ] = None
    group_by: Annotated[
        str | None,
        declare_setting(
            "Groups", "The column that gives each row's group.", blank="automatic", column=True
        ),
    ] = None
    findings: Annotated[
        bool,
        declare_setting(
            "No critical finding",
            "Fail on a critical finding, such as a feature that gives the target away.",
        ),
    ] = True


class Purpose(Settings, frozen=True, omit_defaults=True):
    """A model's owner, intended use and known limits."""

    owner: Annotated[str, declare_setting("Owner", "Who answers for this model.")] = ""
    intended_use: Annotated[
        str, declare_setting("Intended use", "The process, materials and decisions that it is for.")
    ] = ""
    prohibited_use: Annotated[
        str, declare_setting("Prohibited use", "What it must not be used for.")
    ] = ""
    limits: Annotated[str, declare_setting("Known limits", "Where it is known to be weak.")] = ""


class Decision(Settings, frozen=True, omit_defaults=True):
    """A reviewer's decision on a model."""

    action: Annotated[
        DecisionAction | None,
        declare_setting(
            "Decision", "What happens to the model.", choices=ACTION_LABELS, blank="Choose"
        ),
    ] = None
    reviewer: Annotated[str, declare_setting("Reviewer", "Who decides.")] = ""
    review_date: Annotated[
        str,
        declare_setting(
            "Review date",
            "The last day on which the approval holds, as YYYY-MM-DD.",
            when={"action": APPROVING_ACTIONS},
        ),
    ] = ""
    conditions: Annotated[
        str,
        declare_setting(
            "Conditions",
            "What users must do or avoid.",
            when={"action": ("approve_with_conditions",)},
        ),
    ] = ""
    reason: Annotated[
        str, declare_setting("Reason", "Needed to reject, suspend or retire a model.")
    ] = ""


class SchemaOptions(Settings, frozen=True):
    """Units and descriptions, by column name."""

    units: Annotated[
        dict[str, str], declare_setting("Unit", "The unit of an input or the target.", column=True)
    ] = {}  # noqa: RUF012
    descriptions: Annotated[
        dict[str, str],
        declare_setting("Description", "What an input or the target is.", column=True),
    ] = {}  # noqa: RUF012


APPROVAL_GROUPS: dict[str, type[Settings]] = {
    "criteria": AcceptanceCriteria,
    "purpose": Purpose,
    "decision": Decision,
}
