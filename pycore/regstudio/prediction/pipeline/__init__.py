"""Preprocessing, predictor and calibration as one object, for each kind of target."""
