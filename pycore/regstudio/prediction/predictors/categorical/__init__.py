"""Predictors for ordinal and nominal targets, both encoded as integer class indices."""
