"""Reading, summarising and writing tables, and selecting their columns."""
