"""Target transforms and their inverses.

Box–Cox is ((y / scale)^power − 1) / power, where `scale` is the geometric mean. Yeo–Johnson applies
the same function to 1 + |y / scale|, with exponent power for y ≥ 0 and 2 − power for y < 0, where
`scale` is the median magnitude. Scaling preserves precision and makes `power` independent of units.
"""

import math
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.prediction.preprocessing.options import TransformName
from regstudio.prediction.preprocessing.scaling import MAX_MAGNITUDE

_ZERO_POWER_TOLERANCE = 1e-12  # for a smaller |power|, the transform is the logarithm


class TargetTransform(
    FittedStruct, frozen=True, kw_only=True, rename={"scale": "unit", "log_extent": "reach"}
):
    """A fitted monotone transform of the target."""

    name: TransformName = "none"
    power: float = 1.0
    scale: float = 1.0
    log_extent: float = 0.0  # log of the most extreme training value on the saturating side

    def __post_init__(self) -> None:
        valid = abs(self.power) <= 4 and 0 < self.scale < math.inf and abs(self.log_extent) < 1500
        check_invariant(valid, "a bounded power and log_extent, and a positive scale")

    @property
    def statistic(self) -> Literal["mean", "median"]:
        """The statistic that predictions estimate: a nonlinear inverse yields a median."""
        return "mean" if self.name == "none" else "median"

    def transform(self, y: Array) -> Array:
        """Return the transformed `y`. Values below the domain are clipped to its lower bound."""
        y = np.asarray(y, dtype=np.float64)
        if self.name == "none":
            return y
        with np.errstate(divide="ignore", over="ignore"):
            if self.name == "yeo_johnson":
                logs = np.log1p(np.abs(y) / self.scale)
                positive, negative = (
                    _apply_power(logs, p, self.log_extent) for p in (self.power, 2 - self.power)
                )
                return np.where(y >= 0, positive, -negative)
            y = np.maximum(y, 0)
            if self.name == "box_cox":
                return _apply_power(np.log(y / self.scale), self.power, self.log_extent)
            return {"log": np.log, "log10": np.log10, "sqrt": np.sqrt}[self.name](y)

    def inverse_transform(self, z: Array) -> Array:
        """Map `z` back to the target's units. The map is monotone, and finite wherever `z` is."""
        z = np.asarray(z, dtype=np.float64)
        if self.name == "none":
            return z
        with np.errstate(divide="ignore", over="ignore"):
            y = self._invert_unclipped(z)
        return np.where(np.isfinite(z), np.clip(y, -MAX_MAGNITUDE, MAX_MAGNITUDE), y)

    def _invert_unclipped(self, z: Array) -> Array:
        if self.name == "yeo_johnson":
            positive, negative = (
                _invert_power(np.abs(z), p, self.log_extent) for p in (self.power, 2 - self.power)
            )
            return self.scale * np.where(z >= 0, np.expm1(positive), -np.expm1(negative))
        if self.name == "box_cox":
            return self.scale * np.exp(_invert_power(z, self.power, self.log_extent))
        if self.name == "sqrt":
            return np.maximum(z, 0) ** 2
        return np.exp(z) if self.name == "log" else 10.0**z


def compute_tangent_point(power: float, log_extent: float) -> tuple[float, float, float]:
    """Return log y, z and dz / d(log y) where a negative power's curve switches to its tangent.

    The curve has a horizontal asymptote, above which a prediction would invert to infinity. The
    tangent point is halfway from the most extreme training value to that asymptote.
    """
    tangent_log = log_extent - math.log(2) / power
    return tangent_log, math.expm1(power * tangent_log) / power, math.exp(power * tangent_log)


def _apply_power(logs: Array, power: float, log_extent: float) -> Array:
    """Return the Box–Cox transform of exp(`logs`), linear beyond the tangent point."""
    if abs(power) < _ZERO_POWER_TOLERANCE:
        return logs
    curve = np.expm1(power * logs) / power
    if power > 0:
        return curve
    tangent_log, tangent_z, slope = compute_tangent_point(power, log_extent)
    return np.where(logs > tangent_log, tangent_z + slope * np.expm1(logs - tangent_log), curve)


def _invert_power(z: Array, power: float, log_extent: float) -> Array:
    """Return the `logs` that `_apply_power` maps to `z`."""
    if abs(power) < _ZERO_POWER_TOLERANCE:
        return z
    logs = np.log1p(np.maximum(power * z, -1)) / power
    if power > 0:
        return logs
    tangent_log, tangent_z, slope = compute_tangent_point(power, log_extent)
    return np.where(
        z > tangent_z, tangent_log + np.log1p(np.maximum(z - tangent_z, 0) / slope), logs
    )
