"""Request handlers for a model's approval."""

from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.models import (
    load_edited_model,
    load_model,
    load_outcomes,
    serialize_model,
)
from regstudio.prediction.approval import records
from regstudio.review import submission


def get_approval_status(request: protocol.ApprovalStatusRequest) -> protocol.ApprovalStatus:
    """Return the approval state, history, input schema and allowed actions of the model."""
    model = load_model(request["model"])
    approval = model.approval
    latest = approval.latest_submission
    acceptance_blocks = records.build_acceptance_blocks(approval) if latest else []
    return {
        "status_blocks": [*records.build_status_blocks(model.standing), *acceptance_blocks],
        "history_blocks": [records.build_history_table(approval)] if approval.history else [],
        "schema_blocks": [
            records.build_schema_table(model.record, model.pipeline.preprocessor.inputs)
        ],
        "allowed_actions": [*approval.list_allowed_actions()],
        "has_decision": approval.decision is not None,
        "criteria": submission.list_applicable_criteria(model.record),
        "uses_table": submission.has_test_split(model.record),
        "last_submission": [latest.purpose, latest.criteria] if latest else [],
    }


def submit_model(request: protocol.SubmitRequest) -> protocol.ModelResponse:
    outcomes = load_outcomes(request["model"], request["training_files"])
    return serialize_model(load_edited_model(request).submit(outcomes, **request["options"]))


def record_decision(request: protocol.ApprovalRequest) -> protocol.ModelResponse:
    return serialize_model(load_edited_model(request).decide(**request["options"]))


def describe_inputs(request: protocol.ApprovalRequest) -> protocol.ModelResponse:
    return serialize_model(load_edited_model(request).describe(**request["options"]))


def export_report(request: protocol.ReportRequest) -> protocol.FileResponse:
    outcomes = load_outcomes(request["model"], request["training_files"])
    return None, load_edited_model(request).report(
        outcomes, show_rows=request.get("show_rows", False)
    )


def export_approval(request: protocol.ExportApprovalRequest) -> protocol.FileResponse:
    encode = {"json": records.to_json, "csv": records.export_csv}[request["format"]]
    return None, encode(load_model(request["model"]).approval)


APPROVAL_HANDLERS: protocol.ApprovalOperations = {
    "get_approval_status": get_approval_status,
    "submit_model": submit_model,
    "record_decision": record_decision,
    "describe_inputs": describe_inputs,
    "export_report": export_report,
    "export_approval": export_approval,
}
