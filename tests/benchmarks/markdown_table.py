"""Markdown table output. Each row is flushed, so that a long run shows its progress."""


def print_header(*columns):
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join("–" if cell is None else str(cell) for cell in cells), "|", flush=True)
