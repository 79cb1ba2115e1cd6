"""Benchmark of reading and summarising in Chromium, against `read_csv` and at a million rows.

python tests/benchmarks/reading.py
"""

import numpy as np
from chromium import open_session
from markdown_table import print_header, print_row
from tables import load_dataset


def main():
    diamonds, _ = load_dataset("diamonds")
    # With shuffled prices, the large table does not merely repeat the small one.
    rng = np.random.default_rng(0)
    large_frame = diamonds.sample(1_000_000, replace=True, random_state=0)
    large_frame["price"] = rng.permutation(large_frame["price"].to_numpy())
    with open_session() as session:
        diamonds.to_csv(session.directory / "small.csv", index=False)
        large_frame.to_csv(session.directory / "large.csv", index=False)
        python = session.start_site_python("timing", "our_reading")
        python.fetch_file("small.csv")
        python.fetch_file("large.csv")
        read_csv_ms, small_ms = (
            python.call_function(f"our_reading.{function}", "small.csv")[1]
            for function in ("time_read_csv", "time_table_reader")
        )
        row_count, large_ms = python.call_function("our_reading.time_table_reader", "large.csv")
        assert row_count == len(large_frame)
        print_header("Measure", "Result", "Goal")
        print_row(
            f"Diamonds against bare `read_csv` ({small_ms:.0f} and {read_csv_ms:.0f} ms)",
            f"{small_ms / read_csv_ms:.1f}×",
            "4×",
        )
        print_row(
            f"1,000,000 rows against diamonds ({large_ms:,.0f} ms)",
            f"{large_ms / small_ms:.1f}×",
            "25×",
        )
        print_row(
            "Heap after 1,000,000 rows", f"{python.get_heap_bytes() / 1e6:.0f} MB", "1,000 MB"
        )


if __name__ == "__main__":
    main()
