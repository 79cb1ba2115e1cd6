"""Fitting of target transforms, and validation of the target's range."""

from collections.abc import Sequence

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_number
from regstudio.base.notes import Fix
from regstudio.data.columns import is_constant
from regstudio.prediction.preprocessing.options import TRANSFORM_LABELS, TransformName
from regstudio.prediction.preprocessing.target import TargetTransform

# Upper bound on |power × log|. Beyond it, the transform saturates at outliers and loses precision.
_MAX_POWER_EXPONENT = 14.0


def fit_target_transform(y: Array, name: TransformName) -> TargetTransform:
    """Fit the transform `name`. Box–Cox and Yeo–Johnson powers maximize the normal likelihood."""
    y = np.asarray(y, dtype=np.float64)
    check_target_range(y, name)
    if name == "box_cox":
        scale = float(np.exp(np.log(y).mean()))
        logs, power_offset = np.log(y / scale), 0
    elif name == "yeo_johnson":
        magnitudes = np.abs(y[y != 0])
        scale = float(np.median(magnitudes)) if y.any() else 1.0
        logs, power_offset = np.sign(y) * np.log1p(np.abs(y) / scale), 2
    else:
        return TargetTransform(name=name)
    if is_constant(y.min(), y.max()):
        return TargetTransform(name=name, scale=scale)
    upper_extent, lower_extent, mean_log = max(0, logs.max()), max(0, -logs.min()), logs.mean()

    def build_transform(power: float) -> TargetTransform:
        log_extent = lower_extent if power > 2 else upper_extent
        return TargetTransform(
            name=name, power=float(power), scale=scale, log_extent=float(log_extent)
        )

    def compute_loss(power: float) -> float:
        """Return the negative normal profile log-likelihood per row."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            log_std = np.log(build_transform(power).transform(y).std())
        return float(log_std - (power - 1) * mean_log) if np.isfinite(log_std) else 1e6

    from scipy.optimize import minimize_scalar

    # Both margins are at most 2.
    lower_margin, upper_margin = (
        _MAX_POWER_EXPONENT / max(extent, _MAX_POWER_EXPONENT / 2)
        for extent in (upper_extent, lower_extent)
    )
    solution = minimize_scalar(
        compute_loss, bounds=(-lower_margin, power_offset + upper_margin), options={"xatol": 1e-7}
    )
    # Round off the optimizer's last digits, which depend on the platform and the units of `y`.
    return build_transform(round(solution.x, 3))


def check_target_range(
    y: Array, name: TransformName, lines: Sequence[object] | Array | None = None
) -> None:
    """Raise StudioError if `y` is outside the transform's domain. `lines` are its line numbers."""
    if name in ("none", "yeo_johnson"):
        return
    y = np.asarray(y, dtype=np.float64)
    invalid_rows = np.flatnonzero(y < 0 if name == "sqrt" else y <= 0)
    if not len(invalid_rows):
        return
    location = ""
    if lines is not None:
        noun = "line" if len(invalid_rows) == 1 else "lines"
        location = f", on {noun} {format_list(np.asarray(lines)[invalid_rows], 5)}"
    minimum = float(y[invalid_rows].min())
    fixes = [Fix("Use Yeo–Johnson, which takes any value", {"transform": "yeo_johnson"})]
    if minimum == 0:
        fixes.append(Fix("Use the square root", {"transform": "sqrt"}))
    raise StudioError(
        f"The transform “{TRANSFORM_LABELS[name]}” needs a target "
        f"{'of zero or more' if name == 'sqrt' else 'above zero'}, but it is out of range in "
        f"{format_count(len(invalid_rows), 'row')}{location}. "
        f"The lowest value is {format_number(minimum)}.",
        *fixes,
        Fix("Use no transform", {"transform": "none"}),
        option="transform",
    )
