"""Settings shared by the iterative fits of ordinal and class targets."""

from typing import Annotated, Protocol

from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.solvers.convergence import MAX_ITERATIONS
from regstudio.prediction.predictors.categorical.heads import OrdinalLink

L2_RANGE = DefaultRange(0.001, 100, is_log=True)
L2Penalty = Annotated[
    float,
    require_between(0, 1e12),
    declare_setting(
        "L2 penalty",
        "Shrinks the coefficients, never the cut points or intercepts. With 0, a likelihood fit "
        "has standard errors.",
        tune=L2_RANGE,
    ),
]
MaxIterations = Annotated[
    int,
    require_between(1, MAX_ITERATIONS),
    declare_setting("Maximum iterations", "Raise it if the fit does not converge.", expert=True),
]
Tolerance = Annotated[
    float,
    require_between(0, 1),
    declare_setting(
        "Tolerance",
        "The fit ends when a step gains less than this share of the loss. With 0, it goes on "
        "while it gains anything.",
        expert=True,
    ),
]
LINK_LABELS: dict[str, str] = {
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "Complementary log-log",
    "cauchit": "Cauchit",
}
LINK_HELP = (
    "Logit gives odds ratios. Probit assumes a normal hidden value, complementary log-log suits "
    "the time until something happens, and cauchit resists outliers."
)
LinkSetting = Annotated[
    OrdinalLink, declare_setting("Link function", LINK_HELP, choices=LINK_LABELS)
]


class NewtonSettings(Settings, frozen=True):
    l2: L2Penalty = 1.0
    iterations: MaxIterations = 500
    tolerance: Tolerance = 1e-7


class SolverSettings(Protocol):
    """The settings that the Newton solver reads."""

    @property
    def l2(self) -> float: ...
    @property
    def iterations(self) -> int: ...
    @property
    def tolerance(self) -> float: ...
