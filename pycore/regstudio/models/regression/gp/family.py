"""A Gaussian process: y = mean + f(x) + noise, where f has covariance signal² kernel(a, b).

The prediction is the mean of f given the training rows, and its variance gives the interval.
"""

from dataclasses import replace

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_number
from regstudio.base.memory import CHUNK_BYTES, Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.views import Cell, Figure, Series
from regstudio.models.family import Family, FeatureImportance, Fit, Problem, ProblemShape
from regstudio.models.regression.gp import search
from regstudio.models.regression.gp.posterior import MAX_LOO_ROWS, GpPosterior, GpPrior
from regstudio.models.regression.gp.settings import MAX_AUTO_EXACT_ROWS, GpSettings, SubsetMethod
from regstudio.models.solvers.scaling import ColumnScaling, compute_column_scaling
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.gp import MAX_GP_ROWS
from regstudio.prediction.predictors.kernels import Kernel, compute_squared_norms


def select_subset_size(posterior: GpPosterior, settings: GpSettings) -> tuple[GpPosterior, Figure]:
    """Return the smallest subset with an RMSE within tolerance of the lowest, and a figure.

    Each subset is a prefix of the rows of `posterior`, so all share one factorisation.
    """
    problem = posterior.problem
    x, y = problem.validation or (problem.x, problem.y)
    size_grid = np.linspace(settings.subset_min, settings.subset_max, settings.subset_count)
    sizes = (
        np.unique(np.minimum(size_grid.round(), len(posterior.stored_indices))).astype(int).tolist()
    )
    errors = []
    for size in sizes:
        subset = posterior.take_leading_rows(size)
        process = subset.build_predictor()
        point = (
            process.predict(x)
            if problem.validation
            else subset.predict_leave_one_out(process).point
        )
        is_finite = np.isfinite(point)
        errors.append(float(problem.compute_rmse(point[is_finite], y[is_finite])))
    max_error = min(errors) * (1 + settings.subset_tolerance)
    selected_index = next(index for index, error in enumerate(errors) if error <= max_error)
    figure = Figure(
        title="Error against subset size",
        x_label="Stored rows",
        y_label="RMSE",
        series=(
            Series("Validation" if problem.validation else "Left out", "line", sizes, list(errors)),
            Series("Kept", "points", [sizes[selected_index]], [errors[selected_index]]),
        ),
        caption="The smallest subset whose error is within the tolerance of the lowest is kept.",
    )
    return posterior.take_leading_rows(sizes[selected_index]), figure


# The subset is selected from this many random rows, which bounds the time on a large table.
MAX_CANDIDATE_ROWS = 8_000


def select_inducing_rows(
    problem: Problem, prior: GpPrior, subset_size: int, method: SubsetMethod
) -> Array:
    """Return the indices of the rows to store, ordered so that each prefix is a valid subset."""
    from scipy.linalg.blas import dgemv

    rng = problem.create_rng()
    candidates = rng.permutation(len(problem.y))[:MAX_CANDIDATE_ROWS]
    if method == "random":
        return candidates[:subset_size]
    z = np.asfortranarray(prior.scale_inputs(problem.x[candidates]))
    squared_norms = compute_squared_norms(z)
    min_distances, selected_indices = np.full(len(z), np.inf), [0]
    while len(selected_indices) < subset_size:
        last_index = selected_indices[-1]
        distances = dgemv(
            -2.0, z, z[last_index], 1.0, squared_norms + squared_norms[last_index], overwrite_y=True
        )
        np.minimum(min_distances, distances, out=min_distances)
        min_distances[last_index] = -np.inf
        next_index = int(min_distances.argmax())
        if method == "kmeans" and min_distances[next_index] > 0:
            cumulative = np.maximum(min_distances, 0).cumsum()
            next_index = int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
        selected_indices.append(next_index)
    return candidates[selected_indices]


INTERVAL_METHOD = IntervalMethod(
    "Gaussian-process interval",
    "It assumes a curve as smooth as the kernel, and normal noise of one size.",
)
# With fewer rows per length scale, the search overfits and closed-form leave-one-out understates
# the error. Calibration must then refit the model, including the search.
MIN_ROWS_PER_LENGTH_SCALE = 40
_SUBSET_FIX = Fix("Use a representative subset", {"settings": {"mode": "subset"}})


def fit_gaussian_process(problem: Problem, settings: GpSettings) -> Fit:
    """Search for the hyperparameters, select the stored rows and compute the posterior."""
    row_count, scaling = len(problem.y), compute_column_scaling(problem.x)
    prior = _build_initial_prior(problem, settings, scaling)
    stored_count = settings.count_stored_rows(row_count)
    method = settings.search
    max_iterations = settings.gradient_steps if method == "gradient" else settings.search_iterations
    history = search.KernelSearchHistory(problem, problem.progress.part(0, 0.6), max_iterations)

    if method == "gradient":  # first, so that the subset covers the features that matter
        prior = search.run_gradient_search(problem, prior, settings.block_rows, history)
    is_subset = stored_count < row_count or settings.mode == "optimise"
    stored_indices = np.arange(row_count)
    if is_subset:
        stored_indices = select_inducing_rows(problem, prior, stored_count, settings.subset_method)
    if method == "stochastic" and max_iterations:
        prior = search.run_stochastic_search(problem, prior, stored_indices, history)

    posterior_problem = replace(problem, progress=problem.progress.part(0.6, 1))
    posterior = GpPosterior.from_problem(
        posterior_problem, prior, stored_indices, is_subset and settings.use_all_rows
    )
    curves, resolved_settings = [history.build_figure()] if history.losses else [], {}
    if settings.mode == "optimise":
        posterior, figure = select_subset_size(posterior, settings)
        curves.append(figure)
        resolved_settings = {
            "mode": "subset",
            "subset_size": max(len(posterior.stored_indices), 20),
        }
    process = posterior.build_predictor()
    relevance = scaling.is_varying * scaling.scale / prior.length_scales
    is_search_overfitted = method == "gradient" and row_count < MIN_ROWS_PER_LENGTH_SCALE * (
        scaling.is_varying.sum() + 2
    )
    return Fit(
        process,
        INTERVAL_METHOD,
        _build_notes(posterior, settings),
        _build_facts(posterior, settings, scaling, method),
        curves if problem.needs_curves else (),
        FeatureImportance("Inverse length scale", relevance) if method == "gradient" else None,
        resolved_settings,
        None if is_search_overfitted else lambda: posterior.predict_leave_one_out(process),
    )


def _build_initial_prior(problem: Problem, settings: GpSettings, scaling: ColumnScaling) -> GpPrior:
    """Return the prior from `settings`, with defaults from the data for blank hyperparameters."""
    # At these length scales, the expected squared distance between rows is 2 for any column count.
    length_scales = scaling.scale * np.sqrt(max(scaling.is_varying.sum(), 1))
    if settings.length_scale and settings.kernel != "linear":
        length_scales = np.full(len(length_scales), settings.length_scale)
    signal_variance, noise_std = settings.signal_variance, settings.noise
    return GpPrior(
        Kernel(settings.kernel, settings.alpha),
        scaling.center,
        length_scales,
        signal_std=signal_variance**0.5 / problem.target_scale if signal_variance else 1.0,
        noise_std=noise_std / problem.target_scale if noise_std else 0.1,
        jitter=settings.jitter,
    )


def _build_facts(
    posterior: GpPosterior, settings: GpSettings, scaling: ColumnScaling, method: str
) -> dict[str, Cell]:
    """Return the stored row count, hyperparameters and likelihood, in the target's units."""
    prior = posterior.prior
    scale = posterior.problem.target_scale
    stored_count = len(posterior.stored_indices)
    facts: dict[str, Cell] = {
        "stored_rows": stored_count,
        "signal_variance": (prior.signal_std * scale) ** 2,
        "observation_noise": prior.noise_std * scale,
        "jitter": posterior.system.jitter,
    }
    if prior.kernel.is_stationary:
        name = "length_scale" if np.ptp(prior.length_scales) == 0 else "median_length_scale"
        facts[name] = float(np.median(prior.length_scales))
    if settings.kernel == "rational_quadratic":
        facts["alpha"] = prior.kernel.alpha
    if not posterior.is_projected:
        nll = posterior.system.compute_negative_log_likelihood(
            prior.signal_std
        ) + stored_count * np.log(scale)
        facts["log_marginal_likelihood"] = -float(nll)
    return facts


def _build_notes(posterior: GpPosterior, settings: GpSettings) -> list[Note]:
    """Return notes on an increased jitter and on the use of a subset."""
    notes, row_count, stored_count = [], len(posterior.problem.y), len(posterior.stored_indices)
    if posterior.system.jitter > settings.jitter:
        text = (
            f"The jitter was raised to {format_number(posterior.system.jitter)} "
            "to keep the fit stable."
        )
        advice = "Rows may be repeated, or the observation noise may be too small."
        notes.append(Note(text, "warning", advice))
    if stored_count < row_count:
        source_text = "all of them" if posterior.is_projected else "those alone"
        text = (
            f"The model stores {stored_count:,} of {row_count:,} training rows, "
            f"and learns from {source_text}."
        )
        notes.append(Note(text))
    return notes


def estimate_cost(shape: ProblemShape, settings: GpSettings) -> Cost:
    """Estimate the memory and time of the search, the subset selection and the factorisation."""
    row_count, column_count = shape
    stored_count = settings.count_stored_rows(row_count)
    _check_subset_size(stored_count, settings)
    notes = [Note(f"The model will store up to {format_count(stored_count, 'training row')}.")]
    if settings.mode == "exact" and stored_count > MAX_AUTO_EXACT_ROWS:
        text = f"An exact fit on more than {MAX_AUTO_EXACT_ROWS:,} rows is slow."
        notes.append(Note(text, "warning", "A subset is quicker.", (_SUBSET_FIX,)))

    def estimate_kernel_time(left_count: float, right_count: float) -> float:
        return left_count * right_count * (column_count + 30) / 2.8e9

    cholesky_seconds = estimate_kernel_time(stored_count, stored_count) + stored_count**3 / 1.5e10
    seconds, memory_bytes = cholesky_seconds, 24 * stored_count * (stored_count + column_count)
    if stored_count < row_count or settings.mode == "optimise":
        candidate_count = min(row_count, MAX_CANDIDATE_ROWS)
        seconds += 2 * estimate_kernel_time(candidate_count, stored_count)
        if settings.use_all_rows:
            seconds += (
                estimate_kernel_time(row_count, stored_count) + row_count * stored_count**2 / 5e9
            )
            memory_bytes += 8 * stored_count**2
        memory_bytes += min(CHUNK_BYTES, 24 * min(row_count, MAX_LOO_ROWS) * stored_count)
        memory_bytes = max(memory_bytes, 24 * candidate_count * column_count)
    if settings.search == "stochastic":
        seconds += (1 + settings.search_iterations) * cholesky_seconds
    elif settings.search == "gradient":
        search_row_count = min(row_count, search.MAX_SEARCH_ROWS)
        block_size = min(search_row_count, settings.block_rows)
        step_seconds = (
            2.5 * estimate_kernel_time(search_row_count, block_size)
            + search_row_count * block_size**2 / 4e9
        )
        seconds += min(settings.gradient_steps + 2, 25) * (step_seconds + 0.001)
        memory_bytes = max(memory_bytes, 56 * block_size**2 + 48 * search_row_count * column_count)
    advice = "Use a smaller subset, or fewer features."
    return Cost(
        memory_bytes + 40 * row_count, seconds + row_count * column_count / 1e8, notes, advice
    )


def _check_subset_size(stored_count: int, settings: GpSettings) -> None:
    """Raise StudioError if `stored_count` exceeds `MAX_GP_ROWS` or `subset_min > subset_max`."""
    if stored_count > MAX_GP_ROWS:
        raise StudioError(
            f"An exact Gaussian process would store all {stored_count:,} training rows; the limit "
            f"is {MAX_GP_ROWS:,}. Use a representative subset.",
            _SUBSET_FIX,
            option="mode",
        )
    if settings.mode == "optimise" and settings.subset_min > settings.subset_max:
        raise StudioError(
            f"The smallest subset ({settings.subset_min:,}) is above the largest "
            f"({settings.subset_max:,}). Change one of them.",
            option="subset_min",
        )


GP = Family(
    "gp",
    "Gaussian process",
    "A smooth curve that knows where it is unsure. Often the most accurate on small tables of "
    "measurements; approximate beyond a thousand rows.",
    GpSettings,
    fit_gaussian_process,
    estimate_cost,
    supports_loo=lambda settings: settings.search != "gradient",
    # The kernel search would replace the values that tuning selects.
    tuning_overrides={
        name: {"search": "none"} for name in ("length_scale", "signal_variance", "noise", "alpha")
    },
)
