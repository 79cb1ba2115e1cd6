"""Training of a calibrated, scored model from a table and a recipe."""
