"""Conversion of package format 1, whose `model.json` contains display text, to format 2.

The strings in this module are those stored in format 1 files. They must not be translated.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

_CALIBRATION_SOURCES = {
    "training rows set aside": "holdout",
    "validation rows": "validation",
    "training rows, each predicted by a fit without it": "cross_validation",
    "training rows, each left out in turn": "leave_one_out",
    "rows": "none",
}
# Every other fact's id is its label in snake case.
_FACT_IDS = {"Trees kept": "retained_trees", "Rows behind the last step": "last_step_rows"}


def convert_parts(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return a copy of the format 1 `parts` with `model.json` and `record.json` in format 2.

    Malformed parts raise MsgspecError, KeyError, TypeError or AttributeError.
    """
    model = msgspec.json.decode(parts["model.json"], type=dict)
    record = msgspec.json.decode(parts["record.json"], type=dict)

    preprocessing_notes = model["preprocessor"].pop("notes", [])
    for encoder in model["preprocessor"]["encoders"]:
        for wave in encoder.get("waves", ()):
            del wave["name"]
        if "slots" in encoder:
            categories = set(encoder["input"].get("levels", ()))
            encoder["slots"] = [
                label if label in categories else {"role": label.strip("()")}
                for label in encoder["slots"]
            ]
    for output in (model, *model.get("heads", ())):
        if calibration := output.get("calibration"):
            text = calibration["source"]
            is_file = text.startswith("rows of ")
            calibration["source"] = "file" if is_file else _CALIBRATION_SOURCES.get(text, text)

    for output in (record, *record.get("further", ())):
        output["preprocessing_notes"] = preprocessing_notes
        output["facts"] = _convert_facts(output.get("facts", {}))
        if (clause := output["own_assumption"]) and not clause.endswith("."):
            output["own_assumption"] = f"It assumes {clause}."
    return {
        **parts,
        "model.json": msgspec.json.encode(model),
        "record.json": msgspec.json.encode(record),
    }


def _convert_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return `facts` keyed by id instead of by display label."""
    return {
        _FACT_IDS.get(label) or re.sub("[ -]", "_", label.lower()): value
        for label, value in facts.items()
    }
