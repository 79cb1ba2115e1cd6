"""Inverse link functions and inverse target transforms as text."""

from collections.abc import Callable

from regstudio.prediction.predictors.linear import GlmPredictor, LinearPredictor
from regstudio.prediction.preprocessing.target import TargetTransform

# Field 0 is the argument. Field 1 is the same in parentheses, unless it is a single name.
_INVERSE_LINKS = {"identity": "{0}", "log": "exp({0})", "inverse": "1 / {1}"}
CLOSED_FORM_INVERSES = {"none": "{}", "log": "exp({})", "log10": "10^({})", "sqrt": "max({}, 0)^2"}


class Notation:
    """Mathematical notation. A subclass overrides the syntax of another language."""

    YEO_JOHNSON = "{0} × ({2} - 1) if {1} ≥ 0, else {0} × (1 - {3})"

    def __init__(self, format_number: Callable[[float], str]) -> None:
        self.format_number = format_number

    def format_inverse_link(self, predictor: LinearPredictor, z: str) -> str:
        """Return the expression that applies the inverse link of `predictor` to `z`."""
        link = predictor.link if isinstance(predictor, GlmPredictor) else "identity"
        return self.fill_template(_INVERSE_LINKS[link], z, z if z.isidentifier() else f"({z})")

    def format_inverse_transform(self, transform: TargetTransform, z: str) -> str:
        """Return the expression that applies the inverse of `transform` to `z`."""
        if transform.name in CLOSED_FORM_INVERSES:
            return self.fill_template(CLOSED_FORM_INVERSES[transform.name], z)

        def format_branch(argument: str, power: float) -> str:
            if not power:
                return self.fill_template(CLOSED_FORM_INVERSES["log"], argument)
            return self.format_inverse_power(argument, power, transform.log_extent)

        scale, positive = self.format_number(transform.scale), format_branch(z, transform.power)
        if transform.name == "box_cox":
            return self.fill_template("{} × {}", scale, positive)
        negative = format_branch(f"(-{z})", 2 - transform.power)
        return self.fill_template(self.YEO_JOHNSON, scale, z, positive, negative)

    def format_inverse_power(self, z: str, power: float, log_extent: float) -> str:
        """Return the inverse Box–Cox curve for a nonzero `power`, without its tangent."""
        return f"(1 + {power:g} × {z})^(1 / {power:g})"

    def fill_template(self, template: str, *operands: str) -> str:
        return template.format(*operands)
