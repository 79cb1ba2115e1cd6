"""Diagnostics, findings and explanations for a trained model.

This module imports nothing, so it loads quickly. `sections.build_section` builds the content.
"""

SECTIONS = {
    "fit": "Fit",
    "residuals": "Residuals",
    "intervals": "Intervals",
    "feature": "By feature",
    "errors": "Errors",
    "explanation": "Explanation",
    "details": "Details",
}
# Adds the sections for ordinal and nominal targets. `TargetKind.sections` selects from these.
ALL_SECTIONS = SECTIONS | {"probabilities": "Probabilities", "ranges": "Ranges"}

# The arguments of `build_section` that have an effect in each section.
SECTION_CONTROLS = {
    "fit": ("part",),
    "residuals": ("part", "group_by"),
    "intervals": ("part", "group_by"),
    "probabilities": ("part",),
    "ranges": ("part", "group_by"),
    "feature": ("part", "feature"),
    "errors": ("part", "group_by"),
    "explanation": ("part",),
    "details": (),
}
