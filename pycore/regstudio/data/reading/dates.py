"""Parsing of common date and time formats. As with numbers, each shape is matched only once."""

import re
from functools import lru_cache

import numpy as np

from regstudio.data.options import DateOrder
from regstudio.data.reading.cells import Array, group_by_shape, join_texts

NOT_A_DATE = np.datetime64("NaT", "us")
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär märz mrz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
_MONTH_NUMBERS = {
    name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()
}
_SHAPE_TRANSLATION = str.maketrans("0123456789\xa0\u202f", "9999999999  ")
_WEEKDAY_PATTERN = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH_NAME_PATTERN = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY_PATTERN = r"(?P<d>99?)(?:st|nd|rd|th|\.)?"
_TIME_PATTERN = (
    r"(?:(?:T|,? +)(?P<hour>99?):(?P<minute>99)(?::(?P<second>99)(?:[.,](?P<part>9{1,6})9*)?)?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?:(?P<side>[-+])(?P<zone>99):?(?P<zone_minute>99)?)?)?"
)
# Fields a, b and c are those whose meaning depends on the order.
_DATE_PATTERNS = [
    re.compile(_WEEKDAY_PATTERN + date + _TIME_PATTERN, re.IGNORECASE)
    for date in (
        r"(?P<y>9999)(?P<gap>[-/.])(?P<m>99?)(?P=gap)(?P<d>99?)",
        r"(?P<a>99?)(?P<gap>[-/]|\. ?)(?P<b>99?)(?P=gap)(?P<c>9999)",
        r"(?P<a>99?)(?P<gap>/)(?P<b>99?)/(?P<c>99)",
        r"(?P<a>99)(?P<gap>[-.])(?P<b>99)(?P=gap)(?P<c>99)",
        rf"{_DAY_PATTERN}[- /]?{_MONTH_NAME_PATTERN},?[- /]?(?P<y>9999|99)",
        rf"{_MONTH_NAME_PATTERN}[- ]{_DAY_PATTERN},?[- ](?P<y>9999|99)",
        rf"(?P<y>9999)[- /]{_MONTH_NAME_PATTERN}[- /](?P<d>99?)",
        rf"{_MONTH_NAME_PATTERN}[- ](?P<y>9999)",
        r"(?P<y>9999)-(?P<m>99)",
        r"(?P<m>99)/(?P<y>9999)",
        r"(?P<y>9999)(?P<m>99)(?P<d>99)(?=T)",
        r"(?P<y>9999)年(?P<m>99?)月(?P<d>99?)日",
    )
]


@lru_cache(4096)
def _match_date_shape(shape: str) -> re.Match[str] | None:
    if not 6 <= len(shape) <= 60 or "99" not in shape:
        return None
    return next(filter(None, (pattern.fullmatch(shape) for pattern in _DATE_PATTERNS)), None)


def is_date_like(text: str) -> bool:
    return _match_date_shape(text.translate(_SHAPE_TRANSLATION)) is not None


def parse_dates_by_order(texts: Array) -> dict[DateOrder | None, Array]:
    """Return the dates under each order (NaT if invalid), keyed by None if order is irrelevant."""
    groups = [
        (match, indices)
        for shape, indices in group_by_shape(
            join_texts(texts).translate(_SHAPE_TRANSLATION).split("\0")
        )
        if (match := _match_date_shape(shape))
    ]
    needs_order = any("a" in match.re.groupindex for match, _ in groups)
    dates_by_order: dict[DateOrder | None, Array] = {
        order: np.full(len(texts), NOT_A_DATE) for order in (DATE_ORDERS if needs_order else [None])
    }
    for match, indices in groups:
        fields = _extract_fields(match, texts[indices])
        times = _compute_time_offsets(match, fields)
        for order, dates in dates_by_order.items():
            group_names = dict(zip(order, "abc", strict=True)) if order and "a" in fields else {}
            year, month, day = (group_names.get(part, part) for part in "ymd")
            years = fields[year]
            if len(match[year]) == 2:
                years = years + np.where(years < 69, 2000, 1900)
            if len(match[year]) > 1:
                dates[indices] = _build_dates(years, fields[month], fields.get(day, 1)) + times
    return dates_by_order


def _extract_fields(match: re.Match[str], texts: Array) -> dict[str, Array]:
    """Return the integer value of each matched field for `texts`, which share one shape."""
    characters = texts.astype(f"U{match.end()}").view(np.uint32).reshape(len(texts), -1)
    fields = {}
    for name, shape in match.groupdict().items():
        if shape and shape.isdigit():
            digits = characters[:, slice(*match.span(name))].astype(np.int64) - ord("0")
            fields[name] = digits @ 10 ** np.arange(len(shape), dtype=np.int64)[::-1]
        elif name == "name":
            fields["m"] = np.full(len(texts), _MONTH_NUMBERS.get(shape.casefold(), 0))
    return fields


def _build_dates(year: Array, month: Array, day: Array | int) -> Array:
    """Return datetime64 values, with NaT for invalid dates and years outside 1500 to 2500."""
    month_start = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    date = month_start.astype("M8[D]") + np.asarray(day - 1).astype("m8[D]")
    is_valid = (month >= 1) & (month <= 12) & (date.astype("M8[M]") == month_start)
    return np.where(is_valid & (year >= 1500) & (year <= 2500), date.astype("M8[us]"), NOT_A_DATE)


def _compute_time_offsets(match: re.Match[str], fields: dict[str, Array]) -> Array:
    """Return the time since midnight, converted to UTC if the cell has a time zone."""
    hour, minute, second, fraction, zone, zone_minute = (
        fields.get(name, np.zeros(1, np.int64))
        for name in ("hour", "minute", "second", "part", "zone", "zone_minute")
    )
    is_valid = (hour <= 24) & (minute < 60) & (second <= 60)
    if match["half"]:
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (match["half"].lower() == "pm"))
    zone_offset = (zone * 60 + zone_minute) * (-1 if match["side"] == "-" else 1)
    seconds = (hour * 60 + minute - zone_offset) * 60 + second
    microseconds = seconds * 1_000_000 + fraction * 10 ** (6 - len(match["part"] or ""))
    return np.where(is_valid, microseconds.astype("m8[us]"), np.timedelta64("NaT", "us"))


def convert_numbers_to_dates(values: Array) -> Array:
    """Convert years, spreadsheet serial days and YYYYMMDD integers to dates; others to NaT."""
    dates = np.full(len(values), NOT_A_DATE)
    is_integer = values == np.floor(values)
    is_year = is_integer & (values >= 1500) & (values <= 2500)
    dates[is_year] = (values[is_year].astype(np.int64) - 1970).astype("M8[Y]")
    is_serial = (values >= 10_000) & (values < 100_000)
    seconds = np.round(values[is_serial] * 86_400).astype(np.int64)
    dates[is_serial] = np.datetime64("1899-12-30") + seconds.astype("m8[s]")
    is_yyyymmdd = is_integer & (values >= 1e7) & (values < 1e8)
    digits = values[is_yyyymmdd].astype(np.int64)
    dates[is_yyyymmdd] = _build_dates(digits // 10_000, digits // 100 % 100, digits % 100)
    return dates
