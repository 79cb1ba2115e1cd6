"""Tests of table size limits and row sampling."""

import gzip

import pytest

from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table, size_limits

ROW_COUNT = 20_000
LARGE_CSV = (
    "Title\n\nline,y\n" + "".join(f"{i + 4},{i % 7}.5\n" for i in range(ROW_COUNT))
).encode()


@pytest.mark.parametrize("data", [LARGE_CSV, gzip.compress(LARGE_CSV)], ids=["plain", "gzip"])
@pytest.mark.parametrize("budget_bytes", [500_000, 1_500_000])
def test_memory_error_suggests_sample_within_budget(data, budget_bytes):
    with use_device(Device("phone", budget_bytes)):
        with pytest.raises(StudioError) as error_info:
            parse_table(data)
        (fix,) = error_info.value.fixes
        table = parse_table(data, ReaderOptions(**fix.changes))
    assert len(table.frame) == fix.changes["sample"] > 100
    assert len(table.frame) + table.dropped[-1].count == ROW_COUNT


@pytest.mark.parametrize("limit_name", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
def test_size_limits_apply_only_in_browser(limit_name, monkeypatch):
    monkeypatch.setattr(size_limits, limit_name, 1)
    with use_device(Device("browser", 10**9)), pytest.raises(StudioError, match="limit"):
        parse_table(LARGE_CSV)
    with use_device(Device("computer", 10**9)):
        assert len(parse_table(LARGE_CSV).frame) == ROW_COUNT


def test_sample_is_uniform_deterministic_and_preserves_line_numbers():
    table = parse_table(LARGE_CSV, ReaderOptions(sample=1000))
    assert table.frame["line"].tolist() == table.frame.index.tolist()
    assert table.frame["line"].mean() == pytest.approx(ROW_COUNT / 2, rel=0.06)
    assert table.fingerprint == parse_table(LARGE_CSV, ReaderOptions(sample=1000)).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_sample_preserves_multiline_rows(encoding):
    rows = "".join(f'{2 * i + 2};"Köln\r\n{i}"\r\n' for i in range(300))
    frame = parse_table(f"line;note\r\n{rows}".encode(encoding), ReaderOptions(sample=40)).frame
    assert frame["note"].tolist() == [f"Köln\n{line // 2 - 1}" for line in frame.index]
    assert len(frame) == 40


def test_oversized_line_raises_even_when_sampling():
    data = gzip.compress(b"a,b\n" + b"1,2\n" * 300 + b"x" * 2_000_000)
    with use_device(Device("phone", 10**6)), pytest.raises(StudioError, match="limit"):
        parse_table(data, ReaderOptions(sample=5))
