"""Tests of the spreadsheet formula export."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from encoded_tables import simulate_encoded_table
from regstudio import StudioError, train
from sample_models import (
    BASIC_FEATURES,
    get_sample_model,
    make_prediction_rows,
    make_sample_frame,
    train_sample_model,
)

DATE_FEATURES = [*BASIC_FEATURES, "day"]
INJECTION_LABELS = {"soft": 'a"),1,EXACT("', "medium": "=1+1;  {*}", "hard": "A2"}


def extract_formulas(model):
    """Return the exported formulas of `model`, keyed by cell reference."""
    return dict(re.findall(r"^([A-Z]+2)  .*:\n(=.*)$", model.export("formula").decode(), re.M))


def generate_cases():
    """Yield (model, input rows) pairs that cover the models, links, transforms and encodings."""
    rows = make_prediction_rows().drop([1, 3])
    rows.loc[4, "load"] = -40.0
    rows.loc[5, "load"] = 60.0
    for kind in ("linear", "ridge", "elastic_net", "huber", "quantile"):
        yield train_sample_model(kind, features=DATE_FEATURES), rows
    for link in ("log", "inverse"):
        yield (
            train_sample_model(
                "glm", features=DATE_FEATURES, settings={"distribution": "gamma", "link": link}
            ),
            rows,
        )
    for transform in ("log", "log10", "sqrt", "box_cox", "yeo_johnson"):
        yield train_sample_model("linear", features=DATE_FEATURES, transform=transform), rows
    # For these powers the transform is bounded; its inverse extrapolates along a tangent.
    skewed = make_sample_frame().assign(wear=lambda t: 1 / (3.5 - np.log(t["wear"])))
    for frame, transform in (
        (skewed, "box_cox"),
        (skewed.assign(wear=-skewed["wear"]), "yeo_johnson"),
    ):
        model = train_sample_model("linear", frame, BASIC_FEATURES, transform=transform)
        assert not 0 <= model.pipeline.target_transform.power <= 2
        yield model, rows
    yield (
        train_sample_model(
            "ridge", features=DATE_FEATURES, categories="ordinal", scaling="min_max"
        ),
        rows,
    )
    yield (
        train_sample_model(
            "linear", features=BASIC_FEATURES, max_levels=2, missing_categories="most_frequent"
        ),
        rows,
    )
    hours = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) * 7, "h")
    model = train_sample_model("linear", make_sample_frame(300).assign(day=hours), DATE_FEATURES)
    assert "WEEKDAY" in extract_formulas(model)["E2"]
    yield model, rows.assign(day=hours[:28] + pd.Timedelta("90min"))
    encoded = simulate_encoded_table(0)
    yield train(encoded, "y", "linear", split_by="random").model, encoded[:20]
    injection_model = train_sample_model(
        "linear", make_sample_frame().replace({"grade": INJECTION_LABELS}), BASIC_FEATURES
    )
    yield injection_model, rows.replace({"grade": INJECTION_LABELS})


@pytest.mark.cpython_only
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_results_match_model_predictions(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    from openpyxl.formula.translate import Translator

    book, expected = openpyxl.Workbook(), []
    unseen_category_case = (
        train_sample_model("linear", features=BASIC_FEATURES),
        make_prediction_rows()[1:2],
    )
    for model, rows in [*generate_cases(), unseen_category_case]:
        sheet, formulas = book.create_sheet(), extract_formulas(model)
        for row_number, row in enumerate(rows[model.features].itertuples(index=False), 2):
            for column_index, value in enumerate(row, 1):
                cell = sheet.cell(row_number, column_index, None if pd.isna(value) else value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
            for origin, formula in formulas.items():
                reference = f"{origin[:-1]}{row_number}"
                # XLSX files store newer Excel functions with the `_xlfn.` prefix.
                translated = Translator(formula, origin).translate_formula(reference)
                sheet[reference] = translated.replace("IFS(", "_xlfn.IFS(")
        expected.append((sheet.title, origin[:-1], model.predict(rows)["prediction"].tolist()))
    book.save(tmp_path / "in.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert_arguments = ["--headless", "--convert-to", "xlsx", "--outdir", "out", "in.xlsx"]
    subprocess.run(["soffice", profile, *convert_arguments], cwd=tmp_path, check=True)

    computed = openpyxl.load_workbook(tmp_path / "out" / "in.xlsx", data_only=True)
    *actual, unseen_values = (
        [c.value for c in computed[name][column][1:]] for name, column, _ in expected
    )
    assert unseen_values == ["#N/A"]
    for values, (name, _, predictions) in zip(actual, expected[:-1], strict=True):
        assert values == pytest.approx(predictions, rel=1e-9, abs=1e-9), name


def test_unsupported_model_raises_with_reason():
    high_cardinality = make_sample_frame(600).assign(grade=[f"g{row % 150}" for row in range(600)])
    wide = make_sample_frame().join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(150, 120))).add_prefix("x")
    )
    for model, reason in [
        (get_sample_model("tree"), "only a linear model"),
        (get_sample_model("linear"), "cannot weigh the words of “remark”"),
        (
            train_sample_model("ridge", high_cardinality, BASIC_FEATURES, infer_encodings=False),
            "“grade” has 1.. levels",
        ),
        (
            train_sample_model(
                "ridge", make_sample_frame().replace("soft", "so\u202eft"), BASIC_FEATURES
            ),
            "invisible characters",
        ),
        (train_sample_model("ridge", wide, [f"x{n}" for n in range(120)]), "Excel takes 8,192"),
    ]:
        with pytest.raises(StudioError, match=reason):
            model.export("formula")


def test_model_name_cannot_inject_formula_line():
    model = train_sample_model("linear", features=BASIC_FEATURES).amended(
        name="x\n=cmd\r=cmd\t=cmd"
    )
    lines = model.export("formula").decode().replace("\t", "\n").splitlines()
    assert [line for line in lines if line.startswith("=")] == [extract_formulas(model)["D2"]]
