import re

import pytest
from bs4 import BeautifulSoup

import regstudio
import sample_models
from regstudio.base.formatting import format_number
from regstudio.base.views import Figure, Series
from regstudio.review.report import svg
from regstudio.review.report.svg import build_axis

MARKUP = '</style></svg><script>alert("x")</script><a href="//x">'


def parse_report(report):
    return BeautifulSoup(report.decode(), "html.parser")


@pytest.fixture(scope="module")
def run():
    """A run whose target, first feature and one category are named with HTML markup."""
    table = sample_models.make_sample_frame()
    table["grade"] = table["grade"].replace("soft", MARKUP)
    table = table.rename(columns={"load": MARKUP + "1", "wear": MARKUP + "2"})
    return regstudio.train(table, MARKUP + "2", "linear", features=[MARKUP + "1", "grade", "day"])


def test_report_is_self_contained_and_escapes_user_text(run):
    model = run.submit(owner=MARKUP, intended_use=MARKUP, max_rmse=9, max_group_rmse=9)
    model = model.describe(units={"grade": MARKUP}).amended(name=MARKUP)
    model = model.decide("reject", reviewer=MARKUP, reason=MARKUP)
    page = parse_report(model.report(run.outcomes))
    assert page.h1.text == f"{MARKUP} for {MARKUP}2"
    assert not page.select("script, a, img, link, iframe, [src], [href]")
    assert not re.search(r"url\(|@import", page.style.text)
    assert [heading.text for heading in page.select("h2")] == [
        *("Status", "Acceptance", "Inputs", "Performance", "Uncertainty", "Explanation"),
        *("Method and data", "Decisions"),
    ]
    assert len(page.select("svg")) >= 8
    assert model.id in page.text
    assert "The rows with the largest errors" not in page.text


def test_report_omits_covered_test_scores(run):
    score = format_number(run.metrics["test"]["rmse"])
    assert score in parse_report(run.model.report()).text
    assert (
        score
        not in parse_report(run.model.amended(test_scores="covered").report(run.outcomes)).text
    )


@pytest.mark.parametrize("kind", sample_models.MODEL_CASES)
def test_report_renders_for_every_model_kind(kind):
    model = sample_models.get_sample_model(kind)
    page = parse_report(model.report())
    assert "made without the table" in page.text
    assert not any("nan" in path["d"] for path in page.select("path"))


def test_point_coordinates_match_axis_ticks():
    points = Series("", "points", [0, 5, 10, 7], [1, 10, 100, None])
    element = svg.render_figure(Figure("", "", "", (points,), y_scale="log"))
    ticks = {text.text: text for text in element.iter("text")}
    *_, markers = element.iter("path")
    coordinates = [
        [float(token) for token in marker.split()[:2]] for marker in markers.get("d").split("M")[1:]
    ]
    assert len(coordinates) == 3
    assert coordinates[0][0] == float(ticks["0"].get("x"))
    assert coordinates[2][1] == pytest.approx(float(ticks["100"].get("y")) - 4, abs=0.11)
    assert coordinates[1][1] == pytest.approx((coordinates[0][1] + coordinates[2][1]) / 2, abs=0.11)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 0], "linear"),
        ([3e-9, 3e-9], "linear"),
        ([1e9, 1e9 + 1], "linear"),
        ([-0.25, 1250], "linear"),
        ([1e-8, 0, 1e4], "log"),
        ([0.5, 0.52], "log"),
        (["2021-01-01", "2021-01-01T06:00:00"], "date"),
        (["1901-01-01", "2021-01-01"], "date"),
    ],
)
def test_axis_has_2_to_9_distinct_labels(values, scale):
    labels = [label for _, label in build_axis(values, scale).ticks]
    assert 2 <= len(set(labels)) == len(labels) <= 9
