"""The registry of target kinds, keyed by the name used in options, records and packages."""

from regstudio.prediction.record import Record
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.categorical import ClassTarget, OrdinalTarget
from regstudio.prediction.targets.numbers import NumericTarget

TARGET_KINDS: dict[str, TargetKind] = {
    kind.name: kind for kind in (NumericTarget(), OrdinalTarget(), ClassTarget())
}
# Column kind -> target kind, used if nothing else determines the target kind.
DEFAULT_TARGET_KINDS = {"number": "number", "category": "class", "text": "class"}


def get_target_kind(record: Record) -> TargetKind:
    return TARGET_KINDS[record.target_kind]
