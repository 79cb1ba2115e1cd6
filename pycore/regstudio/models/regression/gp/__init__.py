"""Gaussian-process regression."""

from regstudio.models.regression.gp.family import GP

__all__ = ["GP"]
