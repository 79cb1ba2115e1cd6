"""A model's provenance and scores. They are stored in the package and contain no table rows."""

from typing import Any, Literal

from msgspec import Struct

from regstudio.base.arrays import check_invariant
from regstudio.base.notes import Note
from regstudio.base.views import Cell, Figure, TableView
from regstudio.data.conventions import ColumnConvention
from regstudio.prediction.input_summary import InputSummary
from regstudio.prediction.row_sketch import RowSketch

# Whether the test scores were visible during model selection, and so could have biased it.
ScoreVisibility = Literal[
    "shown", "covered", "uncovered after training", "uncovered before training"
]


class SourceTable(Struct, frozen=True, omit_defaults=True):
    name: str
    fingerprint: str
    rows: int
    reading: dict[str, Any] = {}  # the reading options that were given


class ParentModel(Struct, frozen=True, omit_defaults=True):
    """A network from which training was warm-started."""

    id: str
    name: str
    table: str  # the fingerprint of its training table
    settings: dict[str, Any] = {}


class Record(Struct, frozen=True, kw_only=True):
    """How a model was trained and how it scored, as returned by `Model.record`.

    Attributes
    ----------
    name, family : str
        The display names of the model and of its family.
    target : str
        The predicted column, or the first of several.
    target_kind : {"number", "ordinal", "class"}
        The kind of that column.
    sources : dict of str to SourceTable
        The name, fingerprint and row count of "data", and of any "validation", "test" or
        "calibration" file, and the reading options of "data".
    recipe : dict
        The keywords for `regstudio.train` that reproduce the model.
    fitted_rows : int
        The number of rows in the fit.
    metrics, baseline : dict of str to dict
        Scores by part, of the model and of the best prediction without features.
    own_interval, own_assumption : str
        The method and assumption of the family's uncalibrated interval.
    notes : tuple of Note
        Exclusions and warnings from training.
    preprocessing_notes : tuple of Note
        The notes that a model inherits if it reuses this preprocessing.
    facts : dict
        Family-specific results of the fit, by id.
    curves : tuple of Figure
        Plots of the fit, such as learning curves.
    tables : tuple of TableView
        Tables of the fit, such as the candidates of a search.
    search : dict
        The options of the search that chose the settings, if any.
    importance : Figure or None
        The family's own feature importance.
    summary : InputSummary or None
        Statistics of the training inputs, for detecting drift.
    row_sketch : RowSketch or None
        A lossy hash of the fitted rows, for detecting them in a later file.
    test_scores : str
        Whether the test scores were visible while the model was chosen.
    versions : dict of str to str
        The versions of Python and the libraries in training.
    units, descriptions : dict of str to str
        By column, as given to `Model.describe`.
    habits : dict of str to ColumnConvention
        By column: how the training table wrote its values.
    imported_from : str
        The program that trained an imported model, or "".
    parents : tuple of ParentModel
        The networks whose training it continued, nearest first.
    further : tuple of Record
        The records of a network's other targets.

    Examples
    --------
    >>> regstudio.train(data, **model.record.recipe).model.id == model.id
    True
    """

    name: str
    family: str  # the display name; the id is in the recipe
    target: str
    target_kind: str = "number"  # a key of targets.kinds.KINDS
    sources: dict[str, SourceTable]  # "data", and any "validation", "test" or "calibration" file
    recipe: dict[str, Any]  # options for `train` that reproduce this model
    fitted_rows: int
    metrics: dict[str, dict[str, int | float | None]]
    baseline: dict[str, dict[str, int | float | None]]  # best prediction without features
    own_interval: str
    own_assumption: str  # a complete sentence
    notes: tuple[Note, ...] = ()
    preprocessing_notes: tuple[Note, ...] = ()  # inherited by a model that reuses the preprocessor
    facts: dict[str, Cell] = {}  # by id, such as "parameters"
    curves: tuple[Figure, ...] = ()
    tables: tuple[TableView, ...] = ()  # such as a search's candidates
    search: dict[str, Any] = {}  # the options of the search that chose the settings, if any
    importance: Figure | None = None
    summary: InputSummary | None = None  # of the training inputs, for monitoring
    row_sketch: RowSketch | None = None
    test_scores: ScoreVisibility = "shown"
    versions: dict[str, str] = {}
    units: dict[str, str] = {}  # of inputs and the target, by name
    descriptions: dict[str, str] = {}
    habits: dict[str, ColumnConvention] = {}  # of the training table's inputs and target, by name
    imported_from: str = ""  # the program that trained it, if not this one

    @property
    def detached(self) -> bool:
        """Whether `recipe` cannot reproduce the model. Its scores then come from a calibration."""
        return bool(self.imported_from) or "calibration" in self.sources

    parents: tuple[ParentModel, ...] = ()  # the nearest first
    further: tuple[Record, ...] = ()  # of a network's other targets

    @property
    def targets(self) -> list[str]:
        """The names of all predicted columns."""
        return [self.target, *(other.target for other in self.further)]

    def __post_init__(self) -> None:
        min_rows = 0 if self.imported_from else 1  # an imported model may not report its rows
        check_invariant(
            "data" in self.sources and self.fitted_rows >= min_rows,
            f"a data source and fitted_rows >= {min_rows}",
        )
        row_counts = (scores.get("rows", 0) for scores in self.metrics.values())
        check_invariant(all(isinstance(count, int) for count in row_counts), "integer row counts")
        check_invariant(isinstance(self.recipe.get("split_by", ""), str), "a string for split_by")
        check_invariant(not self.importance or self.importance.series, "a series in importance")
