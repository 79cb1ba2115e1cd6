"""Support vector regression: minimise ‖f‖² / 2 + C · Σ max(0, |y − b − f(x)| − epsilon).

f is a weighted sum of kernels about the support vectors: the rows on or outside the tube.
"""

import warnings
from typing import Annotated, Any, Literal

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.memory import CHUNK_BYTES, Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    require_above,
    require_between,
)
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.curves import sample_curve_rows
from regstudio.models.solvers.scaling import standardize_target
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.kernels import Kernel, KernelExpansion
from regstudio.prediction.predictors.linear import LinearPredictor

INTERVAL_METHOD = IntervalMethod(
    "residual interval", "It assumes errors of one size, as on the training rows."
)
SLOW_FIT_ROW_COUNT, MAX_TRAINING_ROWS = 5_000, 50_000
# Up to this row count, precomputing the kernel matrix is faster than libsvm's evaluation on demand.
MAX_PRECOMPUTED_ROWS = 2_500
KERNEL_CACHE_BYTES = 100_000_000
MAX_ITERATIONS_PER_ROW = 500
BOOSTING_FIX = Fix("Use gradient-boosted trees", {"model": "boosting"})
NOT_CONVERGED_NOTE = Note(
    "The solver stopped before it converged.",
    "warning",
    "Standardise the features, lower C or the degree, or raise the tolerance.",
)


class KernelSettings(Settings, frozen=True):
    """The kernel settings that all support vector machines share."""

    kernel: Annotated[
        Literal["gaussian", "linear", "polynomial"],
        declare_setting(
            "Kernel",
            "Gaussian for smooth curves, linear for a line, polynomial for interactions.",
            choices={"gaussian": "Gaussian", "linear": "Linear", "polynomial": "Polynomial"},
        ),
    ] = "gaussian"
    width: Annotated[
        Annotated[float, require_between(1e-12)] | None,
        declare_setting(
            "Gaussian width",
            "The w in exp(−squared distance / w). Larger is smoother.",
            tune=DefaultRange(1, 100, is_log=True),
            when={"kernel": ("gaussian",)},
            blank="The sum of the features' variances",
        ),
    ] = None
    degree: Annotated[
        int,
        require_between(1, 10),
        declare_setting(
            "Polynomial degree",
            "The d in (1 + x · x′ / v)^d, where v is the sum of the features' variances.",
            tune=DefaultRange(2, 5),
            when={"kernel": ("polynomial",)},
        ),
    ] = 3

    def build_kernel_and_scale(self, variance: float) -> tuple[Kernel, float]:
        """Return the kernel and the length scale that divides the centred rows.

        `variance` is the result of `compute_total_variance` for those rows.
        """
        if self.kernel == "gaussian":
            return Kernel("rbf"), ((self.width or variance) / 2) ** 0.5
        if self.kernel == "linear":
            return Kernel("linear"), 1.0
        return Kernel("polynomial", degree=self.degree, offset=1.0), variance**0.5


class SvmSettings(KernelSettings, frozen=True):
    """The settings of support vector regression."""

    c: Annotated[
        Annotated[float, require_above(0)] | None,
        declare_setting(
            "Error penalty (C)",
            "Higher follows the training rows more closely. In the target's units.",
            tune=DefaultRange(0.1, 30, is_log=True, target_scale_power=1),
            blank="Three times the target's standard deviation; less for the linear kernel",
        ),
    ] = None
    mode: Annotated[
        Literal["epsilon", "nu"],
        declare_setting(
            "Formulation",
            "Set the width of the tube, or the share of rows that are support vectors.",
            choices={"epsilon": "Epsilon-SVR", "nu": "Nu-SVR"},
        ),
    ] = "epsilon"
    epsilon: Annotated[
        Annotated[float, require_between(0)] | None,
        declare_setting(
            "Epsilon",
            "Errors smaller than this cost nothing. In the target's units.",
            tune=DefaultRange(0.01, 0.5, is_log=True, target_scale_power=1),
            when={"mode": ("epsilon",)},
            blank="A tenth of the target's standard deviation",
        ),
    ] = None
    nu: Annotated[
        float,
        require_above(0, 1),
        declare_setting(
            "Nu",
            "At least this share of the rows become support vectors.",
            tune=DefaultRange(0.1, 0.9),
            when={"mode": ("nu",)},
        ),
    ] = 0.5
    tolerance: Annotated[
        float,
        require_between(1e-9, 1),
        declare_setting(
            "Solver tolerance",
            "Smaller is more precise, and slower. In standard deviations of the target.",
            expert=True,
        ),
    ] = 0.001


def compute_total_variance(x: Array) -> float:
    """Return the sum of the column variances, or 1 if every column is constant."""
    return float(x.var(axis=0)[np.ptp(x, axis=0) > 0].sum()) or 1.0


def fit_svm(problem: Problem, settings: SvmSettings) -> Fit:
    """Fit support vector regression. A linear kernel gives a `LinearPredictor`."""
    center, target_scale = problem.x.mean(axis=0), problem.target_scale
    variance = compute_total_variance(problem.x)
    kernel, length_scale = settings.build_kernel_and_scale(variance)
    default_c = 3.0 / variance if settings.kernel == "linear" else 3.0
    c = default_c if settings.c is None else settings.c / target_scale
    scaled_x = (problem.x - center) / length_scale
    problem.progress.report(0, "Finding the support vectors")
    estimator = _fit_svr(problem, settings, kernel, scaled_x, c)

    support_vectors = scaled_x[estimator.support_]
    dual_coefficients = estimator.dual_coef_[0] * target_scale
    intercept = float(estimator.intercept_[0] * target_scale + problem.y.mean())
    predictor: LinearPredictor | KernelExpansion
    importance = None
    if settings.kernel == "linear" or not len(support_vectors):
        coefficients = dual_coefficients @ support_vectors
        predictor = LinearPredictor(float(intercept - center @ coefficients), coefficients, 0.0)
        importance = least_squares.compute_weight_importance(problem.x.std(axis=0), coefficients)
    else:
        length_scales = np.full(len(center), length_scale)
        predictor = KernelExpansion(
            kernel, center, length_scales, support_vectors, dual_coefficients, intercept, 0.0
        )
    x, y = sample_curve_rows(problem)["Training"]
    return Fit(
        replace(
            predictor,
            noise_std=least_squares.compute_residual_std(problem, y - predictor.predict(x), 1),
        ),
        INTERVAL_METHOD,
        _build_solver_notes(estimator),
        facts={
            "support_vectors": len(support_vectors),
            "c": c * target_scale,
            "converged": "no" if estimator.fit_status_ else "yes",
        },
        importance=importance,
    )


def _fit_svr(problem: Problem, settings: SvmSettings, kernel: Kernel, x: Array, c: float) -> Any:
    """Return scikit-learn's SVR or NuSVR, fitted to the standardised target."""
    from sklearn.svm import SVR, NuSVR

    if settings.mode == "nu":
        estimator = NuSVR(nu=settings.nu)
    else:
        estimator = SVR(
            epsilon=0.1 if settings.epsilon is None else settings.epsilon / problem.target_scale
        )
    estimator.set_params(C=c, tol=settings.tolerance)
    return fit_libsvm_estimator(estimator, kernel, x, standardize_target(problem))


def fit_libsvm_estimator(estimator: Any, kernel: Kernel, x: Array, y: Array) -> Any:
    """Fit a scikit-learn support vector machine, with a bounded cache size and iteration count."""
    from sklearn.exceptions import ConvergenceWarning

    estimator.set_params(
        cache_size=KERNEL_CACHE_BYTES / 2**20, max_iter=MAX_ITERATIONS_PER_ROW * max(len(x), 1000)
    )
    if len(x) <= MAX_PRECOMPUTED_ROWS:
        estimator.set_params(kernel="precomputed")
        x = kernel.compute_matrix(x, x)
    elif kernel.name == "rbf":
        estimator.set_params(kernel="rbf", gamma=0.5)
    else:
        estimator.set_params(kernel="poly", gamma=1.0, degree=kernel.degree, coef0=kernel.offset)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            return estimator.fit(x, y)
        except ValueError as error:
            raise StudioError(
                "The kernel's values are too large to solve with. Standardise the features, or "
                "lower the degree or the error penalty.",
                option="kernel",
            ) from error


def _build_solver_notes(estimator: Any) -> list[Note]:
    """Return a warning if the solver did not converge or there are no support vectors."""
    if estimator.fit_status_:
        return [NOT_CONVERGED_NOTE]
    if not len(estimator.support_):
        text = "Every training row lies inside the tube, so the model predicts a constant."
        return [Note(text, "warning", "Lower epsilon.")]
    return []


def estimate_cost(
    shape: ProblemShape, settings: KernelSettings, alternative_fix: Fix = BOOSTING_FIX
) -> Cost:
    """Estimate the memory and time of a fit. Raise StudioError above `MAX_TRAINING_ROWS`."""
    row_count, column_count = shape
    if row_count > MAX_TRAINING_ROWS:
        raise StudioError(
            f"A support vector machine takes at most {MAX_TRAINING_ROWS:,} training rows, and "
            f"there are {row_count:,}. Use fewer rows, or another model.",
            alternative_fix,
            option="model",
        )
    slow_fit_note = Note(
        f"A support vector machine is slow past {SLOW_FIT_ROW_COUNT:,} training rows, and there "
        f"are {row_count:,}.",
        "warning",
        "Twice the rows take at least four times as long.",
        (alternative_fix,),
    )
    matrix_count, operations_per_second = (2, 2e8) if settings.kernel == "polynomial" else (1, 1e9)
    solver_bytes = (
        (8 * matrix_count + 4) * row_count**2
        if row_count <= MAX_PRECOMPUTED_ROWS
        else min(4 * row_count**2, KERNEL_CACHE_BYTES)
    )
    return Cost(
        solver_bytes
        + row_count * (24 * column_count + 300)
        + min(8 * row_count**2, CHUNK_BYTES / 2),
        row_count**2 * (column_count + 60) / operations_per_second,
        [slow_fit_note] if row_count > SLOW_FIT_ROW_COUNT else [],
    )


SVM = Family(
    "svm",
    "Support vector machine",
    "A smooth curve that ignores small errors and resists large ones. Good up to a few thousand "
    "rows. Unless its kernel is linear, the saved model holds training rows.",
    SvmSettings,
    fit_svm,
    estimate_cost,
)
