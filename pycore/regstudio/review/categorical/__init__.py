"""The review of a model with an ordinal or nominal target."""
