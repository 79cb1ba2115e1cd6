"""Preprocessing and target transforms, fitted on training rows and saved in the model."""
