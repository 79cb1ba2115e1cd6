"""The append-only approval history, and the state derived from it."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct, structs

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list
from regstudio.base.notes import Fix, Note
from regstudio.prediction.approval import acceptance
from regstudio.prediction.approval.acceptance import (
    AcceptanceEvidence,
    AcceptanceResult,
    CriterionCheck,
)
from regstudio.prediction.approval.options import (
    ACTION_LABELS,
    APPROVING_ACTIONS,
    AcceptanceCriteria,
    Decision,
    Purpose,
)
from regstudio.prediction.record import Record

ApprovalState = Literal[
    "draft",
    "under review",
    "validation failed",
    "approved",
    "approved with conditions",
    "suspended",
    "expired",
    "rejected",
    "retired",
]
APPROVED_STATES = ("approved", "approved with conditions")
_STATE_BY_ACTION: dict[str, ApprovalState] = {
    "approve": "approved",
    "approve_with_conditions": "approved with conditions",
    "reject": "rejected",
    "suspend": "suspended",
    "retire": "retired",
}
# Approving a model that is approved renews it. To "approve", its criteria must also have passed.
_ALLOWED_ACTIONS: dict[ApprovalState, tuple[str, ...]] = {
    "draft": ("submit", "retire"),
    "under review": ("submit", *APPROVING_ACTIONS, "reject", "retire"),
    "validation failed": ("submit", "approve_with_conditions", "reject", "retire"),
    "approved": (*APPROVING_ACTIONS, "suspend", "retire"),
    "approved with conditions": (*APPROVING_ACTIONS, "suspend", "retire"),
    "suspended": ("submit", *APPROVING_ACTIONS, "reject", "retire"),
    "expired": ("submit", *APPROVING_ACTIONS, "reject", "retire"),
    "rejected": ("submit", "retire"),
    "retired": (),
}
MAX_EVENTS = 1_000


class SubmissionEvent(Struct, frozen=True, forbid_unknown_fields=True, tag="submitted"):
    """A submission for review, with its criteria and test results."""

    at: datetime
    purpose: Purpose
    criteria: AcceptanceCriteria
    evidence: AcceptanceEvidence

    @property
    def checks(self) -> list[CriterionCheck]:
        return acceptance.evaluate_criteria(self.criteria, self.evidence)

    @property
    def result(self) -> AcceptanceResult:
        return acceptance.aggregate_checks(self.checks)

    @property
    def state(self) -> ApprovalState:
        return "validation failed" if self.result == "failed" else "under review"


class DecisionEvent(Struct, frozen=True, forbid_unknown_fields=True, tag="decided"):
    at: datetime
    decision: Decision

    @property
    def state(self) -> ApprovalState:
        return _STATE_BY_ACTION[self.decision.action or ""]


ApprovalEvent = SubmissionEvent | DecisionEvent


class Approval(Struct, frozen=True, forbid_unknown_fields=True):
    """An append-only approval history, as returned by `Model.approval`.

    Extend it with `Model.submit` and `Model.decide`, and read its state from `Model.standing`.

    Attributes
    ----------
    model_id : str
        The id of the model that it belongs to.
    target : str
        That model's target.
    data : dict of str to str
        The fingerprint of each table in `Record.sources`.
    history : tuple of SubmissionEvent or DecisionEvent
        The events, oldest first.

    Examples
    --------
    >>> model.approval.history
    ()
    """

    model_id: str
    target: str
    data: dict[str, str]  # the fingerprint of each table
    history: tuple[ApprovalEvent, ...] = ()

    @classmethod
    def create_draft(cls, model_id: str, record: Record) -> Approval:
        """Return an empty history for `model_id` and the tables of `record`."""
        fingerprints = {role: source.fingerprint for role, source in record.sources.items()}
        return cls(model_id, record.target, fingerprints)

    def matches_model(self, model_id: str, record: Record) -> bool:
        """Return whether this history is for `model_id` and `record`'s target, data and scores."""
        scores = record.metrics.get("test", {})
        return structs.replace(self, history=()) == self.create_draft(model_id, record) and all(
            submission.evidence.scores == scores for submission in self.submissions
        )

    @property
    def submissions(self) -> list[SubmissionEvent]:
        return [event for event in self.history if isinstance(event, SubmissionEvent)]

    @property
    def latest_submission(self) -> SubmissionEvent | None:
        """The most recent submission, or None."""
        return next(reversed(self.submissions), None)

    @property
    def result(self) -> AcceptanceResult:
        return self.latest_submission.result if self.latest_submission else "not evaluated"

    @property
    def decision(self) -> Decision | None:
        """The current decision, or None if the model is a draft or awaits one."""
        last_event = self.history[-1] if self.history else None
        return last_event.decision if isinstance(last_event, DecisionEvent) else None

    @property
    def review_date(self) -> date | None:
        """The last day of validity of the current approval, which may have passed."""
        iso_date = self.decision and self.decision.review_date
        return date.fromisoformat(iso_date) if iso_date else None

    def get_state(self, today: date | None = None) -> ApprovalState:
        """Return the state on `today`, by default the current date."""
        if self.review_date and self.review_date < (today or date.today()):
            return "expired"
        return self.history[-1].state if self.history else "draft"

    def list_allowed_actions(self, today: date | None = None) -> list[str]:
        """Return the actions ("submit" and decisions) that are allowed on `today`."""
        actions = _ALLOWED_ACTIONS[self.get_state(today)]
        return [action for action in actions if action != "approve" or self.result == "passed"]

    def is_self_approval(self, decision: Decision) -> bool:
        """Return whether `decision` is an approval by the owner of any submission."""
        owners = {_normalize_name(submission.purpose.owner) for submission in self.submissions}
        return decision.action in APPROVING_ACTIONS and _normalize_name(decision.reviewer) in owners

    def append_event(self, event: ApprovalEvent) -> Approval:
        """Return a copy with `event` appended. Raise StudioError if `event` is not allowed."""
        if len(self.history) >= MAX_EVENTS:
            raise StudioError(f"An approval record holds at most {MAX_EVENTS:,} events.")
        today = event.at.date()
        if isinstance(event, SubmissionEvent):
            self.require_allowed_action("submit", today)
            _require_field(event.purpose, "owner", "Name the model's owner.")
            _require_field(event.purpose, "intended_use", "Say what the model is to be used for.")
        else:
            _require_field(event.decision, "action", "Choose a decision.")
            self.require_allowed_action(event.decision.action or "", today)
            _validate_decision(event.decision, today)
        return structs.replace(self, history=(*self.history, event))

    def validate_history(self) -> None:
        """Replay the history, and raise StudioError at the first event that is not allowed."""
        replayed = structs.replace(self, history=())
        for event in self.history:
            replayed = replayed.append_event(event)

    def require_allowed_action(self, action: str, today: date | None = None) -> None:
        """Raise StudioError if `action` is not allowed on `today`."""
        state, allowed = self.get_state(today), self.list_allowed_actions(today)
        if action in allowed:
            return
        if action == "approve" and "approve_with_conditions" in allowed:
            reason = "failed" if self.result == "failed" else "set no limit on its errors"
            raise StudioError(
                f"Approval needs passed criteria, and this model's {reason}. Submit it with "
                "criteria that it meets, or approve it with written conditions."
            )
        labels = {"submit": "Submit for review", **ACTION_LABELS}
        choices = (
            format_list(f"“{labels[name]}”" for name in allowed) or "nothing, as that is final"
        )
        raise StudioError(
            f"“{labels[action]}” is not possible for a model whose state is “{state}”. "
            f"Possible now: {choices}."
        )


def get_local_time() -> datetime:
    """Return the current local time, so that an event has its author's calendar date."""
    return datetime.now().astimezone().replace(microsecond=0)


def _validate_decision(decision: Decision, today: date) -> None:
    """Raise StudioError if `decision` lacks a required field or has an invalid review date."""
    _require_field(decision, "reviewer", "Name the reviewer.")
    if decision.action not in APPROVING_ACTIONS:
        _require_field(decision, "reason", "Give the reason for this decision.")
        if decision.review_date:
            raise StudioError("Only an approval has a review date.", option="review_date")
        return
    if decision.action == "approve_with_conditions":
        _require_field(decision, "conditions", "Write down the conditions.")
    try:
        review_date = date.fromisoformat(decision.review_date)
    except ValueError:
        message = f"Give the review date as year-month-day, such as {today.year + 1}-06-30."
        raise StudioError(message, option="review_date") from None
    if review_date < today:
        raise StudioError(
            f"The review date, {review_date}, has already passed.", option="review_date"
        )


def _require_field(settings: Purpose | Decision, name: str, message: str) -> None:
    if not (getattr(settings, name) or "").strip():
        raise StudioError(message, option=name)


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().split())


_WITHDRAWN_STATES = ("suspended", "rejected", "retired")
_RESULT_MESSAGES = {
    "passed": "It passed its acceptance criteria.",
    "failed": "It failed its acceptance criteria.",
    "not evaluated": "No criterion limits its errors, so it was not evaluated.",
}


class Standing(Struct, frozen=True):
    """A model's approval state on one date, as returned by `Model.standing`.

    Attributes
    ----------
    state : str
        "draft", "under review", "validation failed", "approved", "approved with conditions",
        "suspended", "expired", "rejected" or "retired".
    result : {"passed", "failed", "not evaluated"}
        The result of the latest submission's acceptance criteria.
    review_date : datetime.date or None
        The last day on which the approval is valid.
    self_approved : bool
        Whether the approving reviewer is also an owner.
    summary : str
        The state as sentences.
    terms : list of (str, str)
        The label and text of the stated conditions, uses, limits and owner.

    Examples
    --------
    >>> model.standing.state, model.standing.result
    ('draft', 'not evaluated')
    """

    state: ApprovalState
    result: AcceptanceResult
    review_date: date | None
    self_approved: bool
    summary: str
    terms: list[tuple[str, str]]  # (label, text) of each non-empty term

    @classmethod
    def of(cls, approval: Approval, today: date | None = None) -> Standing:
        """Derive the state from an approval history.

        Parameters
        ----------
        approval : Approval
            The value of `Model.approval`.
        today : datetime.date, optional
            The date at which expiry is checked. By default, the current date.

        Returns
        -------
        Standing
            The state on that date.

        Examples
        --------
        >>> model.standing.of(model.approval) == model.standing
        True
        """
        state, decision = approval.get_state(today), approval.decision or Decision()
        purpose = approval.latest_submission.purpose if approval.latest_submission else Purpose()
        terms = {
            "Conditions": decision.conditions,
            "Intended use": purpose.intended_use,
            "Prohibited use": purpose.prohibited_use,
            "Known limits": purpose.limits,
            "Owner": purpose.owner,
        }
        return cls(
            state,
            approval.result,
            approval.review_date,
            approval.is_self_approval(decision),
            _describe_state(approval, state),
            [(label, text) for label, text in terms.items() if text],
        )

    @property
    def in_force(self) -> bool:
        """Whether the model is approved, with or without conditions, and has not expired."""
        return self.state in APPROVED_STATES

    def notes(self) -> list[Note]:
        """Return the warnings that must accompany every prediction.

        Returns
        -------
        list of Note
            One note if approval is withdrawn or conditional, or validation failed. Otherwise none.

        Examples
        --------
        >>> model.standing.notes()
        []
        """
        if self.state in (*_WITHDRAWN_STATES, "expired"):
            return [Note(self.summary, "critical", "Do not rely on its predictions.")]
        if self.state == "validation failed":
            return [Note(self.summary, "warning")]
        if conditions := dict(self.terms).get("Conditions"):
            return [Note(f"{self.summary} Conditions: {conditions}", "warning")]
        return []

    def require_in_force(self) -> None:
        """Check that the model is approved and has not expired.

        Raises
        ------
        StudioError
            If `in_force` is False.

        Examples
        --------
        >>> model.standing.require_in_force()
        Traceback (most recent call last):
        regstudio.base.errors.StudioError: Only a model that is approved and in date ...
        """
        if not self.in_force:
            raise StudioError(
                f"Only a model that is approved and in date can be used here. {self.summary} Ask "
                "its owner for an approved file."
            )


def require_not_withdrawn(approval: Approval, allow_withdrawn: bool) -> None:
    """Raise StudioError for a retired, suspended or rejected model, unless `allow_withdrawn`."""
    if (state := approval.get_state()) in _WITHDRAWN_STATES and not allow_withdrawn:
        raise StudioError(
            f"{_describe_state(approval, state)} It does not predict or export.",
            Fix("Use it anyway", {"allow_withdrawn": True}),
        )


def _describe_state(approval: Approval, state: ApprovalState) -> str:
    """Return the sentences of `Standing.summary`."""
    if not (decision := approval.decision):
        if state == "draft":
            return "This model is a draft: it has not been submitted for review."
        return f"This model waits for a reviewer's decision. {_RESULT_MESSAGES[approval.result]}"
    if state == "expired":
        return f"This model's approval expired after {approval.review_date}."
    text = f"This model was {state} by {decision.reviewer} on {approval.history[-1].at.date()}"
    if state not in APPROVED_STATES:
        return f"{text}: “{decision.reason}”."
    text += f", until {approval.review_date}. {_RESULT_MESSAGES[approval.result]}"
    return text + (
        " Self-approved: the reviewer is its owner." if approval.is_self_approval(decision) else ""
    )
