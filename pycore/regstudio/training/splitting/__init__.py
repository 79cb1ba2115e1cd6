"""Splitting of rows into training, validation and test parts."""
