"""Novelty detection: rows whose values are in range individually but unusual in combination."""
