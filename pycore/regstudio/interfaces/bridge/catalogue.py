"""All declarations as JSON. The build writes it, so that forms work before the worker starts."""

from typing import Any

import msgspec

from regstudio import review
from regstudio.base.settings import Settings, get_setting_fields
from regstudio.data.examples import EXAMPLES
from regstudio.data.options import ReaderOptions
from regstudio.exchange.exporters import EXPORT_FORMATS
from regstudio.prediction.approval.options import APPROVAL_GROUPS
from regstudio.prediction.metrics import FRACTION_METRICS, HIGHER_IS_BETTER, METRIC_LABELS
from regstudio.prediction.options.run import RUN_GROUPS, SETUP_GROUPS, IntervalOptions
from regstudio.prediction.options.split import PART_LABELS
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import DEFAULT_TARGET_KINDS, TARGET_KINDS
from regstudio.review.monitoring.options import ColumnRoles, TriggerOptions
from regstudio.training.option_resolution import get_families
from regstudio.training.recipe import DEFAULT_MODEL, get_family_defaults

OPTION_GROUPS: dict[str, type[Settings]] = {
    "reading": ReaderOptions,
    **SETUP_GROUPS,
    **RUN_GROUPS,
    "prediction": IntervalOptions,
    **APPROVAL_GROUPS,
    "roles": ColumnRoles,
    "triggers": TriggerOptions,
}


def serialize_catalog() -> bytes:
    """Return the catalogue as JSON. Ordered data is in lists: MicroPython's dicts are unordered."""
    return msgspec.json.encode(
        {
            "groups": {
                name: _serialize_fields(group, "options", name)
                for name, group in OPTION_GROUPS.items()
            },
            "setup_groups": list(SETUP_GROUPS),
            "run_groups": list(RUN_GROUPS),
            "kinds": {name: _serialize_target_kind(kind) for name, kind in TARGET_KINDS.items()},
            "usual_kinds": DEFAULT_TARGET_KINDS,
            "default_model": DEFAULT_MODEL,
            "metrics": METRIC_LABELS,
            "spoken_metrics": {
                name: label if label.isupper() else label.lower()
                for name, label in METRIC_LABELS.items()
            },
            "shares": FRACTION_METRICS,
            "higher_is_better": HIGHER_IS_BETTER,
            "parts": PART_LABELS,
            "examples": EXAMPLES,
            "exports": [{"id": name} | spec._asdict() for name, spec in EXPORT_FORMATS.items()],
        }
    )


def format_family_key(kind: str, family: str) -> str:
    """Return a key for `family` that is unique across target kinds, as in the manual's headings."""
    return family if kind == "number" else f"{family}-{kind}"


def format_anchor(owner: str, setting: str) -> str:
    """Return the id of a setting's row in the manual. `owner` is its group or its family's key."""
    return f"{owner}.{setting}"


def _serialize_fields(settings: type[Settings], page: str, owner: str) -> list[dict[str, Any]]:
    """Return the declared fields of `settings`, each with its link into the manual's `page`."""
    return [
        msgspec.structs.asdict(field)
        | {"manual": f"docs/{page}.html#{format_anchor(owner, field.name)}"}
        for field in get_setting_fields(settings)
    ]


def _serialize_target_kind(kind: TargetKind) -> dict[str, Any]:
    """Return the metrics, model families and review sections of `kind`."""
    return {
        "name": kind.name,
        "unused_options": kind.unused_options,
        "loss": kind.primary_loss,
        "leading": kind.headline_metrics,
        "compared": kind.comparison_metrics,
        "tested": kind.test_metrics,
        "baseline_name": kind.baseline_name,
        "models": [
            {
                "id": family.id,
                "key": format_family_key(kind.name, family.id),
                "name": family.name,
                "summary": family.summary,
                "fields": _serialize_fields(
                    family.settings, "models", format_family_key(kind.name, family.id)
                ),
                "implies": get_family_defaults(family),
            }
            for family in get_families(kind).values()
        ],
        "sections": [
            [name, review.ALL_SECTIONS[name], review.SECTION_CONTROLS[name]]
            for name in kind.sections
        ],
    }
