"""Fitted models as plain arrays, one module per type. None imports scikit-learn."""
