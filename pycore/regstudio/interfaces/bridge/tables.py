"""Request handlers that need only a table."""

import pandas as pd

from regstudio.data.csv_writer import to_csv
from regstudio.data.statistics import TableOverview, build_table_overview
from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.request_cache import load_table


def read_table(request: protocol.TableRequest) -> TableOverview:
    return build_table_overview(load_table(request["table"]))


def compute_fingerprint(request: protocol.TableRequest) -> str:
    return load_table(request["table"]).fingerprint


def export_csv(request: protocol.ExportCsvRequest) -> protocol.FileResponse:
    return None, to_csv(pd.DataFrame(request["rows"], columns=request["columns"]))


TABLE_HANDLERS: protocol.TableOperations = {
    "read_table": read_table,
    "compute_fingerprint": compute_fingerprint,
    "export_csv": export_csv,
}
