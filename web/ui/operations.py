"""The worker's operations. mypy infers each one's types from the bridge's protocol.py."""

from ui.queries import Operation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from regstudio.interfaces.bridge.protocol import Operations

    _SIGNATURES: Operations
else:

    class _KeyLookup:
        """MicroPython cannot import the declarations, and needs only an operation's name."""

        def __getitem__(self, name):
            return name

    _SIGNATURES = _KeyLookup()

READ_TABLE = Operation(_SIGNATURES["read_table"])
COMPUTE_FINGERPRINT = Operation(_SIGNATURES["compute_fingerprint"])
EXPORT_CSV = Operation(_SIGNATURES["export_csv"])
OPEN_MODEL = Operation(_SIGNATURES["open_model"])
EXPORT_PACKAGE = Operation(_SIGNATURES["export_package"])
EXPORT_MODEL = Operation(_SIGNATURES["export_model"])
EXPORT_TEMPLATE = Operation(_SIGNATURES["export_template"])
EXTRACT_OUTPUT = Operation(_SIGNATURES["extract_output"])
CALIBRATE_MODEL = Operation(_SIGNATURES["calibrate_model"])
REVIEW_MODEL = Operation(_SIGNATURES["review_model"])
PREDICT_FILE = Operation(_SIGNATURES["predict_file"])
PREDICT_ROW = Operation(_SIGNATURES["predict_row"])
READ_HEADER = Operation(_SIGNATURES["read_header"])
MONITOR_MODEL = Operation(_SIGNATURES["monitor_model"])
RENDER_MONITORING_RECORD = Operation(_SIGNATURES["render_monitoring_record"])
EXPORT_MONITORING_RECORDS = Operation(_SIGNATURES["export_monitoring_records"])
CHECK_FEATURES = Operation(_SIGNATURES["check_features"])
LIST_LABELS = Operation(_SIGNATURES["list_labels"])
IDENTIFY_SETUP = Operation(_SIGNATURES["identify_setup"])
PREVIEW_PREPROCESSING = Operation(_SIGNATURES["preview_preprocessing"])
PREVIEW_SPLIT = Operation(_SIGNATURES["preview_split"])
ESTIMATE_COST = Operation(_SIGNATURES["estimate_cost"])
PLAN_TASKS = Operation(_SIGNATURES["plan_tasks"])
EVALUATE_CANDIDATES = Operation(_SIGNATURES["evaluate_candidates"])
TRAIN_MODEL = Operation(_SIGNATURES["train_model"])
GET_APPROVAL_STATUS = Operation(_SIGNATURES["get_approval_status"])
SUBMIT_MODEL = Operation(_SIGNATURES["submit_model"])
RECORD_DECISION = Operation(_SIGNATURES["record_decision"])
DESCRIBE_INPUTS = Operation(_SIGNATURES["describe_inputs"])
EXPORT_REPORT = Operation(_SIGNATURES["export_report"])
EXPORT_APPROVAL = Operation(_SIGNATURES["export_approval"])
EXPORT_PROJECT = Operation(_SIGNATURES["export_project"])
OPEN_PROJECT = Operation(_SIGNATURES["open_project"])
