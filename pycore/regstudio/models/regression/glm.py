"""A generalised linear model: link(mean) = b + Xw, and the variance is dispersion · mean ^ power.

The fit minimises deviance / 2n + l2 · ‖w‖² / 2, where w is for standardised columns.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_number
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import irls, least_squares
from regstudio.models.solvers.convergence import MAX_ITERATIONS, SolverHistory
from regstudio.models.solvers.irls import OrthogonalBasis, build_cholesky_solver
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.linear import GlmLink, GlmPredictor, evaluate_inverse_link

# The fit converges when the Newton decrement is below this fraction of the null deviance.
DEVIANCE_TOLERANCE = 1e-15
MAX_STEP_HALVINGS = 60


class TweedieModel(NamedTuple):
    """A Tweedie distribution, whose variance is proportional to mean ^ `power`, and a link."""

    power: float
    link: GlmLink

    @property
    def has_positive_mean(self) -> bool:
        """Whether the mean must be above 0."""
        return self.power > 0 or self.link != "identity"

    def apply_link(self, mean: Array) -> Array:
        if self.link == "identity":
            return mean
        return np.log(mean) if self.link == "log" else 1 / mean

    def compute_information_ratio(self, y: Array, mean: Array) -> Array | float:
        """Return the ratio of observed to expected information, clipped to stay positive.

        Without this factor in the Hessian, outliers stall convergence.
        """
        excess = self.power - {"identity": 0, "log": 1, "inverse": 2}[self.link]
        return np.maximum(1 + excess * (y / mean - 1), 0.01) if excess else 1.0

    def compute_deviance(self, y: Array, mean: Array) -> float:
        """Return the total deviance, or infinity if `mean` is outside the model's domain."""
        from scipy.special import xlogy

        if self.has_positive_mean and mean.min() <= 0:
            return np.inf
        if self.power == 0:
            return float((y - mean) @ (y - mean))
        if self.power == 1:
            half_deviances = xlogy(y, y / mean) - y + mean
        elif self.power == 2:
            half_deviances = y / mean - np.log(y / mean) - 1
        else:
            p1, p2 = 1 - self.power, 2 - self.power
            half_deviances = y**p2 / (p1 * p2) + mean**p1 * (mean / p2 - y / p1)
        return max(2 * float(half_deviances.sum()), 0.0)


def minimize_deviance(
    basis: OrthogonalBasis, y: Array, model: TweedieModel, history: SolverHistory
) -> Array:
    """Minimise the penalised deviance by Newton's method with step halving.

    `y` has shape (rows,). Return the coefficients in `basis`, of shape (basis.rank,).
    """

    def compute_loss(coefficients: Array) -> float:
        mean = evaluate_inverse_link(model.link, basis.compute_linear_predictor(coefficients))[0]
        return model.compute_deviance(y, mean) + coefficients @ basis.penalty_matrix @ coefficients

    coefficients = np.zeros(basis.rank)
    coefficients[:1] = model.apply_link(y.mean(keepdims=True))
    loss = compute_loss(coefficients)
    deviance_scale = y @ y / y.mean() ** model.power
    tolerance = DEVIANCE_TOLERANCE * (loss + 1e-12 * deviance_scale)
    rounding_error = 1e-13 * deviance_scale
    while history.is_running:
        mean, derivative = evaluate_inverse_link(
            model.link, basis.compute_linear_predictor(coefficients)
        )
        score_weights = derivative / mean**model.power
        negative_gradient = basis.compute_negative_gradient(
            score_weights * (y - mean), coefficients
        )
        step = build_cholesky_solver(
            basis.compute_hessian(
                score_weights * derivative * model.compute_information_ratio(y, mean)
            )
        )(negative_gradient)
        for _ in range(MAX_STEP_HALVINGS):
            if (trial_loss := compute_loss(coefficients + step)) <= loss + rounding_error:
                coefficients, loss = coefficients + step, trial_loss
                break
            step /= 2
        history.record_iteration(loss / len(y), step @ negative_gradient <= tolerance)
    return coefficients


INTERVAL_METHOD = IntervalMethod(
    "variance-function interval",
    "It assumes that the spread follows the mean as the distribution says.",
)
DISTRIBUTION_LABELS = {
    "normal": "Normal",
    "poisson": "Poisson",
    "gamma": "Gamma",
    "inverse_gaussian": "Inverse Gaussian",
    "tweedie": "Tweedie",
}
VARIANCE_POWERS = {"normal": 0.0, "poisson": 1.0, "gamma": 2.0, "inverse_gaussian": 3.0}
KNOWN_DISPERSION_DOF = 10**9  # degrees of freedom at which a t test is a z test


class GlmSettings(Settings, frozen=True):
    """The settings of a generalised linear model."""

    distribution: Annotated[
        Literal["normal", "poisson", "gamma", "inverse_gaussian", "tweedie"],
        declare_setting(
            "Distribution",
            "Poisson for counts; gamma or inverse Gaussian for positive amounts whose spread "
            "grows with their size; Tweedie for amounts that are often exactly 0.",
            choices=DISTRIBUTION_LABELS,
        ),
    ] = "normal"
    power: Annotated[
        float,
        require_between(1, 3),
        declare_setting(
            "Tweedie power",
            "The variance grows as the mean to this power. Below 2, the target may be 0.",
            tune=DefaultRange(1.1, 1.9),
            when={"distribution": ("tweedie",)},
        ),
    ] = 1.5
    link: Annotated[
        Literal["auto", "identity", "log", "inverse"],
        declare_setting(
            "Link",
            "With the identity, effects add; with the logarithm, they multiply. Automatic is the "
            "identity for the normal distribution and the logarithm for the others.",
            choices={
                "auto": "Automatic",
                "identity": "Identity",
                "log": "Logarithm",
                "inverse": "Inverse",
            },
        ),
    ] = "auto"
    l2: Annotated[
        float,
        require_between(0, 1e12),
        declare_setting(
            "L2 penalty (alpha)",
            "Shrinks the standardised coefficients. Only at 0 do they have standard errors.",
            tune=DefaultRange(0.0001, 1, is_log=True),
        ),
    ] = 0.0
    iterations: Annotated[
        int,
        require_between(1, MAX_ITERATIONS),
        declare_setting("Maximum iterations", "Most fits take fewer than 20.", expert=True),
    ] = 100


def fit_glm(problem: Problem, settings: GlmSettings) -> Fit:
    """Fit a generalised linear model, with standard errors if it is unpenalised."""
    from scipy.linalg import solve_triangular

    y, model = problem.y, _build_tweedie_model(settings)
    _check_target(y, model, DISTRIBUTION_LABELS[settings.distribution])
    basis = irls.OrthogonalBasis(problem, settings.l2)
    history = SolverHistory(problem.progress, settings.iterations)
    coefficients = minimize_deviance(basis, y, model, history)

    mean, derivative = evaluate_inverse_link(
        model.link, basis.compute_linear_predictor(coefficients)
    )
    unit_std, residual_dof = mean ** (model.power / 2), len(y) - basis.rank
    noise_std = least_squares.compute_residual_std(problem, (y - mean) / unit_std, basis.rank)
    if residual_dof <= 0:
        noise_std /= y.mean() ** (model.power / 2)
    is_count_target = settings.distribution == "poisson" and bool((y == np.rint(y)).all())
    dispersion_std = 1.0 if is_count_target else noise_std
    hessian_factor = irls.compute_upper_cholesky(
        basis.compute_hessian((derivative / unit_std) ** 2)
    )
    has_standard_errors = residual_dof > 0 and not settings.l2

    raw_coefficients = basis.back_transform @ coefficients
    notes = (
        least_squares.build_collinearity_notes(problem, basis.collinear_columns)
        + history.build_notes()
    )
    if settings.distribution == "poisson" and has_standard_errors:
        notes += _build_dispersion_notes(is_count_target, noise_std**2)
    return Fit(
        GlmPredictor(
            float(raw_coefficients[0]),
            raw_coefficients[1:],
            float(noise_std),
            dispersion_std * solve_triangular(hessian_factor, basis.back_transform.T, trans="T").T,
            (KNOWN_DISPERSION_DOF if is_count_target else residual_dof)
            if has_standard_errors
            else None,
            basis.collinear_columns,
            link=model.link,
            variance_power=model.power,
        ),
        INTERVAL_METHOD,
        notes,
        facts={
            "parameters": basis.rank,
            "link": model.link,
            "deviance": model.compute_deviance(y, mean),
            "null_deviance": model.compute_deviance(y, np.full(len(y), y.mean())),
            "dispersion": float(dispersion_std**2),
            **history.build_facts(),
        },
        curves=history.build_curves(problem, "Mean deviance"),
        importance=least_squares.compute_weight_importance(basis.column_stds, raw_coefficients[1:]),
    )


def _build_tweedie_model(settings: GlmSettings) -> TweedieModel:
    """Resolve the `distribution` and `link` settings to a variance power and a link."""
    power = VARIANCE_POWERS.get(settings.distribution, settings.power)
    if settings.link == "auto":
        return TweedieModel(power, "log" if power else "identity")
    return TweedieModel(power, settings.link)


def _check_target(y: Array, model: TweedieModel, label: str) -> None:
    """Raise StudioError if `y` is outside the domain of the distribution or the link."""
    invalid_count = int((y <= 0 if model.power >= 2 else y < 0).sum())
    if model.power and invalid_count:
        requirement = "above 0" if model.power >= 2 else "of 0 or more"
        alternative = "normal" if y.min() < 0 else "tweedie"
        changes = {"distribution": alternative, "power": GlmSettings().power}
        raise StudioError(
            f"The {label} distribution needs target values {requirement}, which fails in "
            f"{format_count(invalid_count, 'training row')}; the lowest is "
            f"{format_number(y.min())}. Choose another distribution, and leave the target "
            "untransformed.",
            Fix(f"Use the {DISTRIBUTION_LABELS[alternative]} distribution", {"settings": changes}),
            option="distribution",
        )
    if model.has_positive_mean and y.mean() <= 0:
        raise StudioError(
            f"This distribution and link need a target whose mean is above 0, and it is "
            f"{format_number(y.mean())}. Use the normal distribution with the identity link.",
            option="link",
        )


def _build_dispersion_notes(is_count_target: bool, dispersion: float) -> list[Note]:
    """Return a note if a Poisson target is non-integer or overdispersed."""
    if not is_count_target:
        text = "The target is not a count, so the dispersion was estimated (quasi-Poisson)."
        return [Note(text)]
    if dispersion < 1.5:
        return []
    changes = {"distribution": "tweedie", "power": 1}
    return [
        Note(
            f"The counts vary {format_number(dispersion, 2)} times as much as Poisson counts "
            "would, so the coefficients' standard errors are too small.",
            "warning",
            "A Tweedie power of 1 gives the same fit and allows for that.",
            (Fix("Estimate the dispersion", {"settings": changes}),),
        )
    ]


def estimate_cost(shape: ProblemShape, settings: GlmSettings) -> Cost:
    iteration_count = (
        min(settings.iterations, 12) if _build_tweedie_model(settings).has_positive_mean else 2
    )
    return irls.estimate_irls_cost(shape, iteration_count, vector_count=12, penalty=settings.l2)


GLM = Family(
    "glm",
    "Generalised linear model",
    "Linear regression for counts and for positive, skewed amounts, with effects that can "
    "multiply and a spread that grows with the mean.",
    GlmSettings,
    fit_glm,
    estimate_cost,
    is_unpenalized=True,
)
