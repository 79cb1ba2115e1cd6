"""Importers and exporters for other programs' formats."""
