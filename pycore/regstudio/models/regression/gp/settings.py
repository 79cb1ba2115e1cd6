"""The settings of a Gaussian process."""

from typing import Annotated, Literal

from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.prediction.predictors.gp import MAX_GP_ROWS

# The automatic mode is exact up to this many rows.
MAX_AUTO_EXACT_ROWS = 1_000

SubsetMethod = Literal["farthest", "kmeans", "random"]
SubsetSize = Annotated[int, require_between(20, MAX_GP_ROWS)]

_WHEN_STATIONARY_KERNEL = {"kernel": ("rbf", "matern32", "matern52", "rational_quadratic")}
_WHEN_SUBSET_MODE = {"mode": ("auto", "subset", "optimise")}
_WHEN_OPTIMIZE_MODE = {"mode": ("optimise",)}
_WHEN_GRADIENT_SEARCH = {"search": ("gradient",)}


class GpSettings(Settings, frozen=True):
    """The training mode, kernel, hyperparameter search and subset settings."""

    mode: Annotated[
        Literal["auto", "exact", "subset", "optimise"],
        declare_setting(
            "Training mode",
            f"Which training rows the model stores. It can hold {MAX_GP_ROWS:,}.",
            choices={
                "auto": f"Exact up to {MAX_AUTO_EXACT_ROWS:,} rows, a subset above",
                "exact": "Exact",
                "subset": "Representative subset",
                "optimise": "Optimise the subset size",
            },
        ),
    ] = "auto"
    kernel: Annotated[
        Literal["rbf", "matern32", "matern52", "rational_quadratic", "linear"],
        declare_setting(
            "Kernel",
            "How smooth the curve is. Try a Matérn kernel if the target can change abruptly.",
            choices={
                "rbf": "RBF (very smooth)",
                "matern32": "Matérn 3/2 (rough)",
                "matern52": "Matérn 5/2 (fairly smooth)",
                "rational_quadratic": "Rational quadratic (several scales)",
                "linear": "Linear",
            },
        ),
    ] = "rbf"
    search: Annotated[
        Literal["gradient", "stochastic", "none"],
        declare_setting(
            "Kernel search",
            "Improves the length scale, signal and noise, starting from the values given.",
            choices={
                "gradient": "Gradient, with a length scale per feature",
                "stochastic": "Stochastic, with one length scale",
                "none": "None: keep the values given",
            },
        ),
    ] = "gradient"
    length_scale: Annotated[
        Annotated[float, require_between(1e-6, 1e12)] | None,
        declare_setting(
            "Length scale",
            "How far apart rows can be and still be alike, in the processed features' units.",
            tune=DefaultRange(0.1, 10, is_log=True),
            when=_WHEN_STATIONARY_KERNEL,
            blank="From the features' spread",
        ),
    ] = None
    signal_variance: Annotated[
        Annotated[float, require_between(1e-100, 1e100)] | None,
        declare_setting(
            "Signal variance",
            "How much the underlying curve varies, in the target's units squared.",
            tune=DefaultRange(0.1, 10, is_log=True, target_scale_power=2),
            blank="The target's variance",
        ),
    ] = None
    noise: Annotated[
        Annotated[float, require_between(1e-50, 1e50)] | None,
        declare_setting(
            "Observation noise",
            "The standard deviation of repeated measurements, in the target's units.",
            tune=DefaultRange(0.001, 1, is_log=True, target_scale_power=1),
            blank="A tenth of the target's standard deviation",
        ),
    ] = None
    alpha: Annotated[
        float,
        require_between(1e-4, 1e6),
        declare_setting(
            "Rational-quadratic alpha",
            "Small values mix many length scales; large ones approach the RBF kernel.",
            tune=DefaultRange(0.1, 10, is_log=True),
            when={"kernel": ("rational_quadratic",)},
        ),
    ] = 1.0
    search_iterations: Annotated[
        int,
        require_between(0, 30),
        declare_setting(
            "Stochastic search iterations",
            "Random changes to try. Each is kept if it makes the data more likely.",
            when={"search": ("stochastic",)},
        ),
    ] = 8
    gradient_steps: Annotated[
        int,
        require_between(1, 500),
        declare_setting(
            "Most gradient steps",
            "The search ends sooner once the likelihood stops improving.",
            when=_WHEN_GRADIENT_SEARCH,
            expert=True,
        ),
    ] = 40
    block_rows: Annotated[
        SubsetSize,
        declare_setting(
            "Rows per search block",
            "The search treats blocks of nearby rows as independent. "
            "Larger blocks are more exact, and much slower.",
            when=_WHEN_GRADIENT_SEARCH,
            expert=True,
        ),
    ] = 200
    jitter: Annotated[
        float,
        require_between(1e-12, 1),
        declare_setting(
            "Numerical jitter",
            "A share of the signal variance added to the diagonal for stability. "
            "It is raised by tens if that is not enough.",
            expert=True,
        ),
    ] = 1e-8
    subset_size: Annotated[
        SubsetSize,
        declare_setting(
            "Subset size",
            "Rows to store. More follow finer detail, and are slower.",
            when={"mode": ("auto", "subset")},
        ),
    ] = 500
    subset_method: Annotated[
        SubsetMethod,
        declare_setting(
            "Subset selection",
            "Farthest-point covers the extremes; k-means++ favours them less.",
            choices={"farthest": "Farthest point", "kmeans": "K-means++", "random": "Random"},
            when=_WHEN_SUBSET_MODE,
        ),
    ] = "farthest"
    use_all_rows: Annotated[
        bool,
        declare_setting(
            "Learn from every row",
            "Rows outside the subset inform the fit too. Far more accurate, but slower.",
            when=_WHEN_SUBSET_MODE,
            expert=True,
        ),
    ] = True
    subset_min: Annotated[
        SubsetSize,
        declare_setting("Smallest subset", "The first size to try.", when=_WHEN_OPTIMIZE_MODE),
    ] = 100
    subset_max: Annotated[
        SubsetSize,
        declare_setting("Largest subset", "The last size to try.", when=_WHEN_OPTIMIZE_MODE),
    ] = 1000
    subset_count: Annotated[
        int,
        require_between(2, 8),
        declare_setting("Subset sizes to try", "They are evenly spaced.", when=_WHEN_OPTIMIZE_MODE),
    ] = 5
    subset_tolerance: Annotated[
        float,
        require_between(0, 0.25),
        declare_setting(
            "Tolerance for a smaller subset",
            "The smallest subset whose validation RMSE is within this share of the best is kept.",
            when=_WHEN_OPTIMIZE_MODE,
        ),
    ] = 0.01

    def count_stored_rows(self, row_count: int) -> int:
        """Return the maximum number of rows that a fit on `row_count` rows stores."""
        if self.mode == "exact" or (self.mode == "auto" and row_count <= MAX_AUTO_EXACT_ROWS):
            return row_count
        return min(row_count, self.subset_max if self.mode == "optimise" else self.subset_size)
