"""The wire format between the page and the worker: each operation's request and response types.

A key of an `…Operations` type is an operation's name, and its value is the handler's signature. A
handler returns a JSON value, or a tuple of a JSON value and a file. mypy checks each module's
handler table and the page's calls (web/ui/operations.py) against these declarations.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from msgspec import Struct

from regstudio.base.progress import Progress
from regstudio.base.views import Cell
from regstudio.data.statistics import TableOverview

# A value that is a Struct in the worker is a dict in the page, so its type here is Any.
type Blocks = list[Any]
type Options = dict[str, Any]  # validated against the settings' declarations
type Card = dict[str, Any]  # see cards.py
type ModelResponse = tuple[Card, bytes]
type FileResponse = tuple[None, bytes]


class FileReference(Struct, array_like=True):
    """A file that the worker mounts under `key`. `reading` holds the table reader's options."""

    key: str
    name: str = ""
    reading: Options = {}


type HoldoutFiles = Mapping[str, FileReference]  # by part: "validation" or "test"


class TableRequest(TypedDict):
    table: FileReference


class ExportCsvRequest(TypedDict):
    columns: list[str]
    rows: list[list[Cell]]


class TableOperations(TypedDict):
    read_table: Callable[[TableRequest], TableOverview]
    compute_fingerprint: Callable[[TableRequest], str]
    export_csv: Callable[[ExportCsvRequest], FileResponse]


class ModelRequest(TypedDict):
    model: FileReference


class EditedModelRequest(ModelRequest):
    edits: dict[str, Any]  # the fields of the model's record that the user changed, such as "name"


class ExportModelRequest(EditedModelRequest):
    format: str
    allow_withdrawn: NotRequired[bool]


class ExtractOutputRequest(EditedModelRequest):
    target: str


class TrainingFiles(TypedDict):
    """The files that a model was trained on. `table` is None if the page does not have them."""

    table: FileReference | None
    holdout_files: HoldoutFiles


class ReviewRequest(ModelRequest):
    training_files: TrainingFiles
    section: str
    target: NotRequired[str]
    part: NotRequired[str]
    feature: NotRequired[str | None]
    group_by: NotRequired[str | None]


class PredictFileRequest(ModelRequest, TableRequest):
    options: Options


class CalibrateRequest(PredictFileRequest, EditedModelRequest): ...


class FilePredictions(TypedDict):
    summary: str
    interval: str
    read_summary: str
    layout: Any
    blocks: Blocks


class PredictRowRequest(ModelRequest):
    row: dict[str, Any]
    options: Options


class RowPrediction(TypedDict):
    values: dict[str, Any]  # by result column
    interval: str
    probabilities: list[tuple[str, float]]


class ModelOperations(TypedDict):
    open_model: Callable[[ModelRequest], tuple[Card, bytes | None]]
    export_package: Callable[[EditedModelRequest], FileResponse]
    export_model: Callable[[ExportModelRequest], FileResponse]
    export_template: Callable[[ModelRequest], FileResponse]
    extract_output: Callable[[ExtractOutputRequest], ModelResponse]
    calibrate_model: Callable[[CalibrateRequest], ModelResponse]
    review_model: Callable[[ReviewRequest], Blocks]
    predict_file: Callable[[PredictFileRequest], tuple[FilePredictions, bytes]]
    predict_row: Callable[[PredictRowRequest], RowPrediction]


class TableHeader(TypedDict):
    column_names: list[str]
    layout: Any


class MonitorRequest(TableRequest):
    model: FileReference | None
    candidate: FileReference | None
    options: Options


class MonitoringResult(TypedDict):
    record: Any
    blocks: Blocks
    unused_options: list[str]


class RenderRecordRequest(TypedDict):
    record: dict[str, Any]


class ExportRecordsRequest(TypedDict):
    records: list[dict[str, Any]]
    format: Literal["json", "csv"]


class MonitoringOperations(TypedDict):
    read_header: Callable[[TableRequest], TableHeader]
    monitor_model: Callable[[MonitorRequest], MonitoringResult]
    render_monitoring_record: Callable[[RenderRecordRequest], Blocks]
    export_monitoring_records: Callable[[ExportRecordsRequest], FileResponse]


class DatasetRequest(TableRequest):
    holdout_files: HoldoutFiles


class SetupRequest(DatasetRequest):
    options: Options


class FeatureCheck(TypedDict):
    features: list[str]
    notes: Blocks


class ListLabelsRequest(TableRequest):
    target: str


class TargetLabels(TypedDict):
    labels: list[str]
    is_ordered: bool


class SetupIdentity(TypedDict):
    """The keys of a card that must be equal for two models to be comparable."""

    sources: Any
    recipe: Options


class SplitPreview(TypedDict):
    structure: Blocks  # what was inferred about the rows
    blocks: Blocks
    groups: list[str]
    group_count: int


class CostEstimate(TypedDict):
    row_count: int
    column_count: int
    candidate_count: int
    seconds: float
    memory_bytes: float
    notes: Blocks
    axes: list[Any]


class PlanTasksRequest(DatasetRequest):
    recipes: list[Options]
    core_count: int


class TaskPlan(TypedDict):
    task_seconds: list[float]
    extra_worker_count: int


class SearchRequest(SetupRequest):
    # JSON texts from evaluate_candidates: the page would round the numbers if it parsed them.
    trial_results: NotRequired[list[str]]


class CandidatesRequest(SearchRequest):
    indices: list[int]


class TrainRequest(SearchRequest):
    model_key: str  # the key under which the page will store the package
    parent: NotRequired[FileReference | None]  # a network to continue training


class TrainingOperations(TypedDict):
    check_features: Callable[[SetupRequest], FeatureCheck]
    list_labels: Callable[[ListLabelsRequest], TargetLabels]
    identify_setup: Callable[[SetupRequest], SetupIdentity]
    preview_preprocessing: Callable[[SetupRequest], Blocks]
    preview_split: Callable[[SetupRequest], SplitPreview]
    estimate_cost: Callable[[SetupRequest], CostEstimate]
    plan_tasks: Callable[[PlanTasksRequest], TaskPlan]
    evaluate_candidates: Callable[[CandidatesRequest, Progress], list[str]]
    train_model: Callable[[TrainRequest, Progress], ModelResponse]


class ApprovalStatusRequest(ModelRequest):
    date: str  # not read: it makes the page repeat the query when the date changes


class ApprovalStatus(TypedDict):
    status_blocks: Blocks
    history_blocks: Blocks
    schema_blocks: Blocks
    allowed_actions: list[str]
    has_decision: bool
    criteria: list[str]
    uses_table: bool
    last_submission: list[Any]


class ApprovalRequest(EditedModelRequest):
    options: Options


class ReportRequest(EditedModelRequest):
    training_files: TrainingFiles
    show_rows: NotRequired[bool]


class SubmitRequest(ApprovalRequest):
    training_files: TrainingFiles


class ExportApprovalRequest(ModelRequest):
    format: Literal["json", "csv"]


class ApprovalOperations(TypedDict):
    get_approval_status: Callable[[ApprovalStatusRequest], ApprovalStatus]
    submit_model: Callable[[SubmitRequest], ModelResponse]
    record_decision: Callable[[ApprovalRequest], ModelResponse]
    describe_inputs: Callable[[ApprovalRequest], ModelResponse]
    export_report: Callable[[ReportRequest], FileResponse]
    export_approval: Callable[[ExportApprovalRequest], FileResponse]


class ExportProjectRequest(TypedDict):
    project: dict[str, Any]
    packages: Sequence[FileReference]


class OpenProjectRequest(TypedDict):
    file: FileReference


class ProjectContents(TypedDict):
    project: Any
    cards: list[Card]
    package_sizes: list[int]  # the response's file is the packages, concatenated


class ProjectOperations(TypedDict):
    export_project: Callable[[ExportProjectRequest], FileResponse]
    open_project: Callable[[OpenProjectRequest], tuple[ProjectContents, bytes]]


class Operations(
    TableOperations,
    ModelOperations,
    MonitoringOperations,
    TrainingOperations,
    ApprovalOperations,
    ProjectOperations,
): ...
