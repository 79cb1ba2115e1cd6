"""Inference of a table's structure from its values, before any split."""
