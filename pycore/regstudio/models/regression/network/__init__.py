"""The neural network family for numeric targets."""
