"""Declarations of the options of a training run, which a model's record stores."""
