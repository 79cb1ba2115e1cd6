"""The automatic model: try the other families within a time budget, and blend the best."""

from regstudio.models.auto.regression import build_auto_family

__all__ = ["build_auto_family"]
