"""Tests of reading XLSX, XLS and ODS workbooks."""

import datetime
import io
import zipfile

import pandas as pd
import pytest

from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table

pytest.importorskip("python_calamine")


def encode_xlsx(modify_sheet=lambda sheet: None, **sheets):
    """Return an XLSX file with one sheet per keyword, each passed to `modify_sheet`."""
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        modify_sheet(sheet)
    book.save(file := io.BytesIO())
    return file.getvalue()


def make_ods(rows_xml):
    """Return a minimal ODS file with one sheet that contains `rows_xml`."""
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows_xml}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def make_ods_row(value, row_count=1, column_count=1):
    """Return the XML of `value` repeated over `row_count` rows and `column_count` columns."""
    kind, attribute = ("string", "string-value") if isinstance(value, str) else ("float", "value")
    return (
        f'<table:table-row table:number-rows-repeated="{row_count}"><table:table-cell '
        f'table:number-columns-repeated="{column_count}" office:value-type="{kind}" '
        f'office:{attribute}="{value}"/></table:table-row>'
    )


def test_sheet_parses_like_equivalent_csv():
    rows = [
        ["Loads"],
        [],
        [None, "id", "day", "load", "n"],
        [None, "007", datetime.date(2024, 2, 1), 1.234, 1],
        [None, 12, datetime.datetime(2024, 2, 3, 8, 30), "2,5", "#DIV/0!"],
    ]
    table = parse_table(encode_xlsx(Data=rows))
    expected = parse_table(b"id,day,load,n\n007,2024-02-01,1.234,1\n12,2024-02-03 08:30,2.5,\n")
    assert table.fingerprint == expected.fingerprint
    assert table.frame.index.tolist() == [4, 5]


def test_sheet_is_selected_by_default_or_by_name():
    data = encode_xlsx(
        Cover=[["Read me"]], Empty=[], A=[["x", "y"], [1, 2]], B=[["z", "w"], [3, 4]]
    )
    layout = parse_table(data).layout
    assert (layout.sheet, layout.sheets) == ("A", ("Cover", "Empty", "A", "B"))
    assert list(parse_table(data, ReaderOptions(sheet="B")).frame) == ["z", "w"]
    with pytest.raises(StudioError, match="no sheet “C”"):
        parse_table(data, ReaderOptions(sheet="C"))
    with pytest.raises(StudioError, match="empty"):
        parse_table(data, ReaderOptions(sheet="Empty"))


def test_merged_cell_value_fills_all_its_rows():
    rows = [["batch", "y"], ["a", 1], [None, 2], [None, 4]]
    table = parse_table(encode_xlsx(lambda sheet: sheet.merge_cells("A2:A3"), S=rows))
    assert table.frame["batch"].cat.codes.tolist() == [0, 0, -1]


def test_ods_repeated_rows_are_expanded():
    assert parse_table(make_ods(make_ods_row("x") + make_ods_row(1.5, row_count=2))).frame[
        "x"
    ].tolist() == [1.5, 1.5]


def test_small_file_with_huge_sheet_range_raises_before_loading():
    sparse_workbook = encode_xlsx(
        lambda sheet: sheet.cell(20_000, 1_000, "x"), S=[["a", "b"], [1, 2]]
    )
    for data in (
        sparse_workbook,
        make_ods(make_ods_row(1.5, row_count=20_000, column_count=1_000)),
    ):
        with use_device(Device("phone", 10**8)), pytest.raises(StudioError, match="memory"):
            parse_table(data)


def encode_xls(rows):
    """Return `rows` as an XLS file with date-formatted date cells."""
    xlwt = pytest.importorskip("xlwt")
    book, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    sheet = book.add_sheet("S")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell, *([date_style] if isinstance(cell, datetime.date) else []))
    book.save(file := io.BytesIO())
    return file.getvalue()


def encode_ods(rows):
    pytest.importorskip("odf")
    pd.DataFrame(rows).to_excel(file := io.BytesIO(), engine="odf", header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize("encode_rows", [encode_xls, encode_ods])
def test_xls_and_ods_parse_like_clean_csv(encode_rows):
    rows = [["Mixes of May", None, None], [None] * 3, ["code", "day", "load"]]
    rows += [[f"00{n}", datetime.date(2024, 5, n), n + 0.25] for n in range(1, 8)]
    clean_csv = "\n".join(",".join(map(str, row)) for row in rows[2:]).encode()
    assert parse_table(encode_rows(rows)).fingerprint == parse_table(clean_csv).fingerprint
