"""Modules that an exported Python file imports instead of those that it cannot embed."""
