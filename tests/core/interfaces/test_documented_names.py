"""Tests of the API names that the released manual mentions but no example executes."""

import subprocess
import sys

import pytest

SCRIPT = """
import regstudio.review
assert "residuals" in regstudio.review.SECTIONS

import pandas as pd
from regstudio import Model, Progress, Run, StudioError, compare, load, monitor, read_table, train

def require_attributes(item, names):
    assert [name for name in names.split() if not hasattr(item, name)] == []

data = pd.DataFrame({"x": range(200), "y": [2 * x + x % 7 for x in range(200)]}) / 3
table, fractions = read_table(data), []
run = train(table, "y", "linear", progress=Progress(lambda value, *_: fractions.append(value)))
assert fractions
model = Model.from_bytes(run.model.to_bytes())
reopened = Run.reopen(model, table)
assert reopened.predictions("test").equals(run.predictions("test"))
assert all(reopened.review(section) for section in regstudio.review.SECTIONS)
submitted = model.submit(run.outcomes, owner="Lab", intended_use="Trials", max_rmse=5)
assert submitted.standing.result == "passed"

require_attributes(table, "frame kinds notes fingerprint")
require_attributes(run, "model metrics notes predictions findings importance partial_dependence")
require_attributes(run, "by_group coverage worst_rows confusion submit report output")
require_attributes(model, "predict require features targets labels template id description")
require_attributes(model, "training_data_held coefficients equation rules outputs output")
require_attributes(model, "interval save")
require_attributes(model, "export calibrated amended describe decide report approval signed")
require_attributes(model.record, "recipe parents tables")
require_attributes(model.standing, "state result review_date self_approved")
require_attributes(model.answer(data), "results summary csv")
require_attributes(monitor(data, model), "fired metrics record json csv")
try:
    train(table, "y", split=(8, 1, 1))
except StudioError as error:
    print(bool(error.message), error.fixes[0].changes)
"""


@pytest.mark.cpython_only
def test_documented_names_work_in_new_interpreter():
    stdout = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert stdout == "True {'split': [80.0, 10.0, 10.0]}\n"
