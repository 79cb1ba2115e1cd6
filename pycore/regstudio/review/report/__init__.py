"""The validation report: one HTML file with no scripts and no external references."""
