"""Linear models for ordinal and class targets: the losses and their shared Newton solver."""
