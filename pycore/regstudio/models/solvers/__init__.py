"""Numerical solvers that several model families share."""
