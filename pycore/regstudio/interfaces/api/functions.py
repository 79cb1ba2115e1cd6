"""The public functions. Each keyword is also a command-line flag and a field in the page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

from regstudio.base.errors import StudioError
from regstudio.base.files import PathLike, read_file
from regstudio.base.option_types import CompareOptions, ReadOptions, TrainOptions
from regstudio.base.parallel import factory
from regstudio.base.parallel.tasks import use_runner
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.settings import parse_settings
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import TableSource, parse_table
from regstudio.data.table import Table
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.api.run import Run, create_run
from regstudio.training import trainer
from regstudio.training.continuation import set_up_warm_start
from regstudio.training.dataset import PartFiles, SplitDataset, build_training_dataset
from regstudio.training.option_resolution import get_families
from regstudio.training.recipe import Recipe, Setup, select_group_options
from regstudio.training.trainer import train_models
from regstudio.training.tuning.cost_estimate import CostEstimate, estimate_training_cost


def read_table(source: TableSource, **reading: Unpack[ReadOptions]) -> Table:
    r"""Read a file or a DataFrame, and infer the kind of each column.

    Parameters
    ----------
    source : str, path-like, bytes or DataFrame
        Delimited text (optionally gzipped), a workbook (xlsx, xls or ods) or a DataFrame.
    **reading
        Options that override what is inferred.

    Returns
    -------
    Table
        The typed columns in `frame`, and how they were read in `notes`.

    Raises
    ------
    StudioError
        If `source` cannot be read or is too large, or an option is unknown or invalid.

    Examples
    --------
    >>> regstudio.read_table(b"batch;mass\n1;2,5\n2;3,5\n", kinds={"batch": "category"}).kinds
    {'batch': 'category', 'mass': 'number'}
    """
    return parse_table(source, parse_settings(ReaderOptions, reading))


def load(
    path: PathLike, trust: Sequence[PathLike] | None = None, require_approval: bool = False
) -> Model:
    """Load and verify a saved model.

    Parameters
    ----------
    path : str or path-like
        An .rsmodel package, or a model file of Local Regression Studio or BBTools.
    trust : sequence of str or path-like, optional
        Public key files, one of which must have signed the package.
    require_approval : bool, default=False
        Whether the model must have an approval that has not expired.

    Returns
    -------
    Model
        The verified model.

    Raises
    ------
    StudioError
        If the file is unreadable or damaged, or does not satisfy `trust` or `require_approval`.

    Examples
    --------
    >>> model.save("ridge.rsmodel")
    >>> regstudio.load("ridge.rsmodel").id == model.id
    True
    """
    model = Model.from_bytes(read_file(path))
    model.require(trust, require_approval)
    return model


def train(
    data: TableSource | Table,
    target: str | Sequence[str] | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    features: Sequence[str] | None = None,
    *,
    validation_file: TableSource | None = None,
    test_file: TableSource | None = None,
    parent: Model | PathLike | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress = NULL_PROGRESS,
    **options: Unpack[TrainOptions],
) -> Run:
    """Fit, calibrate and score one model.

    Parameters
    ----------
    data : Table, str, path-like, bytes or DataFrame
        The training table. A `Table` is already read, and takes no reading options.
    target : str or sequence of str, optional
        The column to predict. Several columns give one network with an output for each.
        Required unless `parent` is given.
    model : str, optional
        The id of a model family, as listed by ``regstudio models``. The default is "auto",
        or "network" with several targets or a `parent`.
    settings : mapping of str to object, optional
        The family's hyperparameters, as listed by ``regstudio models ID``.
    features : sequence of str, optional
        The columns to predict from. By default they are selected automatically.
    validation_file, test_file : str, path-like, bytes or DataFrame, optional
        Separate data for that part of the split.
    parent : Model, str or path-like, optional
        A network whose training continues from its weights. Its options are the defaults.
    jobs : int, optional
        The number of cores to use, or -1 for all. By default, one.
    dask : str, optional
        The address of a Dask scheduler to use instead. The rows are sent to its cluster.
    progress : Progress, optional
        Callbacks for progress reports and for stopping a search.
    **options
        Options for the target, preprocessing, split, search, intervals and reading.

    Returns
    -------
    Run
        The fitted `model` with its `metrics` and diagnostics.

    Raises
    ------
    StudioError
        If an argument is unknown, invalid or without effect, the data cannot support the model,
        or the fit would exceed the memory budget.

    Examples
    --------
    >>> run = regstudio.train(data, "y", "ridge", split=(60, 20, 20), seed=2)
    >>> run.metrics["test"]["rows"]
    40
    """
    factory.check_parallel_options(jobs, dask)
    arguments = {"target": target, "model": model, "settings": settings, "features": features}
    table, part_files, recipe_options = _resolve_inputs(
        data, validation_file, test_file, {**options, **arguments}
    )
    with factory.open_runner(jobs, dask) as runner, use_runner(runner):
        dataset, recipe = _set_up_training(table, part_files, recipe_options, parent)
        return create_run(trainer.train_model(dataset, recipe, progress))


def estimate_cost(
    data: TableSource | Table,
    target: str | Sequence[str] | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    features: Sequence[str] | None = None,
    *,
    validation_file: TableSource | None = None,
    test_file: TableSource | None = None,
    parent: Model | PathLike | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress = NULL_PROGRESS,
    **options: Unpack[TrainOptions],
) -> CostEstimate:
    """Estimate the time and memory that `train` needs, without fitting a model.

    Parameters
    ----------
    data, target, model, settings, features, validation_file, test_file, parent
        As for `train`.
    jobs, dask, progress
        Accepted so that both functions take the same arguments. The estimate is for one core.
    **options
        As for `train`.

    Returns
    -------
    CostEstimate
        The number of `candidates`, the approximate `seconds`, and the peak `memory` in bytes.

    Raises
    ------
    StudioError
        If `train` would reject the arguments before fitting, as for too many candidates.

    Examples
    --------
    >>> cost = regstudio.estimate_cost(data, "y", "tree", search="lhs", samples=8)
    >>> cost.candidates, cost.seconds < 60, cost.memory < 1e9
    (8, True, True)
    """
    factory.check_parallel_options(jobs, dask)
    arguments = {"target": target, "model": model, "settings": settings, "features": features}
    table, part_files, recipe_options = _resolve_inputs(
        data, validation_file, test_file, {**options, **arguments}
    )
    return estimate_training_cost(*_set_up_training(table, part_files, recipe_options, parent))


def compare(
    data: TableSource | Table,
    target: str = "",
    models: Iterable[str] | None = None,
    *,
    validation_file: TableSource | None = None,
    test_file: TableSource | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress = NULL_PROGRESS,
    **options: Unpack[CompareOptions],
) -> Iterator[tuple[str, Run | StudioError]]:
    """Train several model families at their default settings on the same split.

    Parameters
    ----------
    data : Table, str, path-like, bytes or DataFrame
        The training table. A `Table` is already read, and takes no reading options.
    target : str
        The column to predict.
    models : iterable of str, optional
        Family ids. By default, every family for this kind of target except "auto".
    validation_file, test_file : str, path-like, bytes or DataFrame, optional
        Separate data for that part of the split.
    jobs : int, optional
        The number of cores to use, or -1 for all. By default, one.
    dask : str, optional
        The address of a Dask scheduler to use instead. The rows are sent to its cluster.
    progress : Progress, optional
        Callbacks for progress reports and for stopping a search.
    **options
        As for `train`. They apply to every family.

    Returns
    -------
    iterator of (str, Run or StudioError)
        Each family's id with its run, or with the error that prevented its fit. Training
        starts when the first item is requested.

    Raises
    ------
    StudioError
        If a family id or an option is invalid, or the data cannot be read or split.

    Examples
    --------
    >>> runs = dict(regstudio.compare(data, "y", ["linear", "ridge"]))
    >>> round(runs["linear"].metrics["validation"]["r2"], 2)
    0.99
    """
    factory.check_parallel_options(jobs, dask)
    table, part_files, recipe_options = _resolve_inputs(
        data, validation_file, test_file, {**options, "target": target}
    )
    model_ids = None if models is None else list(models)
    setup = Setup.from_options(recipe_options, table, model_ids or ())
    if model_ids is None:
        model_ids = [model for model in get_families(setup.target_kind) if model != "auto"]
    recipe_options |= {"target_kind": setup.target_kind.name, "settings": {}}
    recipes = [Recipe.from_options(recipe_options | {"model": model}, table) for model in model_ids]
    dataset = build_training_dataset(table, setup, part_files)

    def iter_runs() -> Iterator[tuple[str, Run | StudioError]]:
        with factory.open_runner(jobs, dask) as runner:
            # The runner must not be active while the caller's code runs between two yields.
            with use_runner(runner):
                results = train_models(dataset, recipes, progress)
            for recipe, result in zip(recipes, results, strict=True):
                yield (
                    recipe.family.id,
                    result if isinstance(result, StudioError) else create_run(result),
                )

    return iter_runs()


def _set_up_training(
    table: Table, part_files: PartFiles, options: dict[str, Any], parent: Model | PathLike | None
) -> tuple[SplitDataset, Recipe]:
    """Return the split dataset and the recipe, for a warm start if there is a `parent`."""
    if parent:
        parent = parent if isinstance(parent, Model) else load(parent)
        return set_up_warm_start(parent, table, options, part_files)
    recipe = Recipe.from_options(options | {"target": options["target"] or ""}, table)
    return build_training_dataset(table, recipe.setup, part_files), recipe


def _resolve_inputs(
    data: TableSource | Table,
    validation_file: TableSource | None,
    test_file: TableSource | None,
    options: dict[str, Any],
) -> tuple[Table, PartFiles, dict[str, Any]]:
    """Return the table, the validation and test files, and the options for the recipe."""
    reader_options = select_group_options(ReaderOptions, options)
    sources = {"validation": validation_file, "test": test_file}
    recipe_options = {name: value for name, value in options.items() if name not in reader_options}
    if isinstance(data, Table) and reader_options:
        raise StudioError(
            f"This table is already read: give {', '.join(reader_options)} to read_table."
        )
    table = data if isinstance(data, Table) else read_table(data, **reader_options)
    part_files = {part: (source, None) for part, source in sources.items() if source is not None}
    return table, part_files, recipe_options
