"""A fitted model: preprocessing, predictors, calibration, its record and its package."""
