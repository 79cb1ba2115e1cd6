"""Request handlers for monitoring a model on later outcomes, and for monitoring records."""

import msgspec

from regstudio.base.files import read_file
from regstudio.base.settings import parse_settings
from regstudio.base.views import Block
from regstudio.data.options import ReaderOptions
from regstudio.data.reading.cells import RawCells
from regstudio.data.reading.sources import load_cells
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.protocol import FileReference
from regstudio.interfaces.bridge.request_cache import (
    RequestCache,
    resolve_path,
    table_dependent_caches,
)
from regstudio.review.monitoring import views
from regstudio.review.monitoring.monitor import monitor_outcomes
from regstudio.review.monitoring.records import (
    MonitoringRecord,
    encode_csv_records,
    encode_json_records,
)
from regstudio.review.monitoring.triggers import LIMIT_SETTINGS

_cells_cache: RequestCache[RawCells] = RequestCache()
table_dependent_caches.append(_cells_cache)


def read_header(request: protocol.TableRequest) -> protocol.TableHeader:
    """Return the column names and layout, which the page needs even if `monitor_model` fails."""
    cells = _load_raw_cells(request["table"])
    return {"column_names": cells.column_names, "layout": cells.layout}


def monitor_model(request: protocol.MonitorRequest) -> protocol.MonitoringResult:
    """Return the monitoring record, its blocks, and the limit options that no trigger used."""
    table_file, options = request["table"], request["options"]
    cells = _load_raw_cells(table_file)
    model = _load_renamed_model(request["model"])
    candidate = _load_renamed_model(request["candidate"])
    result = monitor_outcomes(cells, model, candidate, **table_file.reading, **options)
    trigger_names = [check.name for check in result.record.triggers]
    unused_options = [
        setting for name, setting in LIMIT_SETTINGS.items() if name not in trigger_names
    ]
    return {"record": result.record, "blocks": result.blocks(), "unused_options": unused_options}


def render_monitoring_record(request: protocol.RenderRecordRequest) -> list[Block]:
    return views.build_monitoring_blocks(msgspec.convert(request["record"], MonitoringRecord))


def export_monitoring_records(request: protocol.ExportRecordsRequest) -> protocol.FileResponse:
    records = msgspec.convert(request["records"], list[MonitoringRecord])
    encode = encode_csv_records if request["format"] == "csv" else encode_json_records
    return None, encode(records)


def _load_raw_cells(table_file: FileReference) -> RawCells:
    reader_options = parse_settings(ReaderOptions, table_file.reading)
    return _cells_cache.get(
        table_file, lambda: load_cells(resolve_path(table_file), reader_options, table_file.name)
    )


def _load_renamed_model(model_file: FileReference | None) -> Model | None:
    """Load the model with the name in `model_file`, as the page may have renamed it."""
    if model_file is None:
        return None
    return Model.from_bytes(read_file(resolve_path(model_file))).amended(name=model_file.name)


MONITORING_HANDLERS: protocol.MonitoringOperations = {
    "read_header": read_header,
    "monitor_model": monitor_model,
    "render_monitoring_record": render_monitoring_record,
    "export_monitoring_records": export_monitoring_records,
}
