import json
import subprocess
import sys

import pytest

from regstudio.interfaces.bridge import dispatch, handle_request, protocol


def send_request(operation, arguments):
    """Send a JSON request to the bridge and return the decoded reply and the file bytes."""
    text = json.dumps({"operation": operation, "arguments": arguments})
    reply, file = handle_request(text, print, bool)
    return json.loads(reply), file


def test_valid_request_returns_file():
    reply, file = send_request("export_csv", {"columns": ["a"], "rows": [[1]]})
    assert reply == {"result": None, "with_file": True}
    assert file.decode("utf-8-sig").split() == ["a", "1"]


@pytest.mark.parametrize(
    ("operation", "arguments", "expected"),
    [
        ("read_tabel", {}, "Unknown operation 'read_tabel'"),
        ("read_table", {}, "missing required field `table`"),
        ("read_table", {"table": "a.csv"}, "Expected `array`, got `str` - at `$.table`"),
        ("read_table", {"table": ["key"], "sheet": 1}, "Unknown arguments ['sheet']"),
    ],
)
def test_invalid_request_returns_error(operation, arguments, expected):
    reply, _ = send_request(operation, arguments)
    assert expected in reply["error"]["message"]


@pytest.mark.parametrize("operation", protocol.Operations.__annotations__)
def test_operation_has_handler_and_validates_request(operation):
    assert operation in dispatch._import_handlers(operation)
    reply, _ = send_request(operation, {})
    assert "missing required field" in reply["error"]["message"]


def test_missing_module_error_propagates_to_worker(monkeypatch):
    monkeypatch.setitem(sys.modules, "regstudio.interfaces.bridge.projects", None)
    with pytest.raises(ModuleNotFoundError, match=r"bridge\.projects"):
        send_request("open_project", {"file": ["key"]})


@pytest.mark.cpython_only
def test_importing_bridge_loads_no_model_code():
    script = "import sys, regstudio.interfaces.bridge; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"regstudio.training", "regstudio.models", "regstudio.prediction"} & set(modules)
