"""Validation of requests against protocol.py, and dispatch to their handlers."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from regstudio.base.progress import Progress
from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.tables import TABLE_HANDLERS


def run_operation(operation: str, arguments: dict[str, Any], progress: Progress) -> object:
    """Return the handler's response. Raise ValueError if `operation` or `arguments` is invalid."""
    signature = protocol.Operations.__annotations__.get(operation)
    if signature is None:
        raise ValueError(f"Unknown operation {operation!r}")
    (request_type, *progress_type), _ = get_args(signature)
    request = msgspec.convert(arguments, request_type)
    if unknown_keys := arguments.keys() - request.keys():
        raise ValueError(f"Unknown arguments {sorted(unknown_keys)} for operation {operation!r}")
    handler = _import_handlers(operation)[operation]
    return handler(request, progress) if progress_type else handler(request)


def _import_handlers(operation: str) -> Mapping[str, Any]:
    """Import only the module for `operation`: others are slow, or not in the predict edition."""
    if operation in protocol.ModelOperations.__required_keys__:
        from regstudio.interfaces.bridge.models import MODEL_HANDLERS

        return MODEL_HANDLERS
    if operation in protocol.MonitoringOperations.__required_keys__:
        from regstudio.interfaces.bridge.monitoring import MONITORING_HANDLERS

        return MONITORING_HANDLERS
    if operation in protocol.TrainingOperations.__required_keys__:
        from regstudio.interfaces.bridge.training import TRAINING_HANDLERS

        return TRAINING_HANDLERS
    if operation in protocol.ApprovalOperations.__required_keys__:
        from regstudio.interfaces.bridge.approval import APPROVAL_HANDLERS

        return APPROVAL_HANDLERS
    if operation in protocol.ProjectOperations.__required_keys__:
        from regstudio.interfaces.bridge.projects import PROJECT_HANDLERS

        return PROJECT_HANDLERS
    return TABLE_HANDLERS
