"""Reusable components of the steps."""
