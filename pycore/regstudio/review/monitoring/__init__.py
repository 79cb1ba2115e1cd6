"""Monitoring of a model on new outcomes. This package needs neither SciPy nor scikit-learn."""
