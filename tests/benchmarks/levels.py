"""Benchmark of every ordinal and class family in Chromium, on diamonds' cut (five classes).

    python tests/benchmarks/levels.py

A run includes preprocessing, calibration and scoring, at the default settings.
"""

from chromium import open_session
from markdown_table import print_header, print_row
from tables import load_dataset

from regstudio.models.catalogue import FAMILIES_BY_TARGET_KIND

ROW_COUNTS = (1_000, 12_000)
OPTIONS = {
    "ordinal": {"levels": ["Fair", "Good", "Very Good", "Premium", "Ideal"]},
    "class": {"target_kind": "class"},
}


def main():
    diamonds, _ = load_dataset("diamonds")
    with open_session() as session:
        python = session.start_site_python("timing", "our_levels")
        for row_count in ROW_COUNTS:
            diamonds.sample(row_count, random_state=0).to_csv(
                session.directory / f"{row_count}.csv", index=False
            )
            python.fetch_file(f"{row_count}.csv")
        print_header(
            "Model",
            *(f"Run, {row_count:,} rows (ms)" for row_count in ROW_COUNTS),
            "Predict 1,000 (ms)",
        )
        for target_kind, options in OPTIONS.items():
            for model in (
                model for model in FAMILIES_BY_TARGET_KIND[target_kind] if model != "auto"
            ):
                times = [
                    python.call_function(
                        "our_levels.measure_model", f"{row_count}.csv", "cut", model, options
                    )
                    for row_count in ROW_COUNTS
                ]
                train_cells = (f"{train_ms:,.0f}" for train_ms, _ in times)
                print_row(f"`{model}` ({target_kind})", *train_cells, f"{times[-1][1]:,.0f}")


if __name__ == "__main__":
    main()
