"""Timing of reading and summarising a table, as the page does. Runs on the site's runtime."""

import pandas as pd
from timing import time_call

from regstudio.data.reading import parse_table
from regstudio.data.statistics import build_table_overview


def time_table_reader(file_name):
    return time_call(lambda: build_table_overview(parse_table(file_name))["rows"], budget_seconds=8)


def time_read_csv(file_name):
    return time_call(lambda: len(pd.read_csv(file_name)))
