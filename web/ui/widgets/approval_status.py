"""Badges and notes for a model's approval state and signature."""

import js

from ui import bundled_models, signatures, site
from ui.markup import Html, h
from ui.model_store import ModelEntry
from ui.widgets.controls import render_details
from ui.widgets.notes import render_error, render_note

_APPROVED_STATES = ("approved", "approved with conditions")
_WITHDRAWN_STATES = ("suspended", "expired", "rejected", "retired")


def get_current_date() -> str:
    now = js.Date.new()
    return f"{now.getFullYear()}-{now.getMonth() + 1:02d}-{now.getDate():02d}"


def get_approval_state(entry: ModelEntry) -> str:
    return _get_current_status(entry)[0]


def render_state_badge(entry: ModelEntry) -> Html:
    state = get_approval_state(entry)
    is_normal = state in (_APPROVED_STATES + ("draft", "under review"))
    return h("span.badge" if is_normal else "span.badge.warning", state[0].upper() + state[1:])


def render_usage_error(entry: ModelEntry) -> "Html | None":
    """Return the markup that replaces the model's results, or None if its use is allowed."""
    manifest, (state, summary) = entry.card["seal"], _get_current_status(entry)
    if not (status := signatures.get_signature_status(entry.package.key, manifest)):
        return h("p.muted", "Checking the signature…")
    reason = signatures.get_rejection_reason(status, manifest)
    if site.PREDICT_ONLY and state not in _APPROVED_STATES:
        reason = f"Only a model that is approved and in date can be used here. {summary}"
    if bundled_models.is_withdrawn(entry):
        reason = "This site no longer offers this model."
    return render_error({"message": reason}) if reason else None


def render_summary(entry: ModelEntry) -> object:
    state, summary = _get_current_status(entry)
    terms = entry.card["approval"]["terms"]
    warning = {"text": summary, "severity": "warning"}
    if state in _WITHDRAWN_STATES:
        warning.update(severity="critical", advice="Do not rely on its predictions.")
    key_terms = ("Conditions", "Prohibited use")
    other_terms = [
        h("p", h("strong", f"{label}: "), text) for label, text in terms if label not in key_terms
    ]
    return [
        h("div.row", render_state_badge(entry), render_signature_badge(entry)),
        render_note(warning)
        if state in _WITHDRAWN_STATES or state == "validation failed"
        else h("p.muted", state != "draft" and summary + " ", describe_integrity(entry)),
        [render_note({"text": f"{label}: {text}"}) for label, text in terms if label in key_terms],
        other_terms and render_details("terms", "Intended use and limits", other_terms),
    ]


def render_signature_badge(entry: ModelEntry) -> Html:
    status = signatures.get_signature_status(entry.package.key, entry.card["seal"])
    if status == "false":
        return h("span.badge.warning", "False signature")
    return h("span.badge", "Signed by a trusted key" if status == "trusted" else "Intact")


def describe_integrity(entry: ModelEntry) -> str:
    manifest = entry.card["seal"]
    status = signatures.get_signature_status(entry.package.key, manifest)
    text = f"The file of model {entry.card['id']} passed its checks. "
    return text + (signatures.describe_status(status, manifest) if status else "")


def render_signature_warning(entry: ModelEntry) -> "Html | None":
    manifest = entry.card["seal"]
    if not manifest or manifest["record"] == entry.edits:
        return None
    text = "This model was renamed or uncovered after it was signed, so its download is unsigned."
    return render_note({"text": text, "severity": "warning"})


def _get_current_status(entry: ModelEntry) -> "tuple[str, str]":
    """Return the approval state and its summary. The card's state may have expired since."""
    approval = entry.card["approval"]
    if approval["review_date"] and approval["review_date"] < get_current_date():
        return "expired", f"This model's approval expired after {approval['review_date']}."
    return approval["state"], approval["summary"]
