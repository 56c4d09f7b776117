"""Times tilesaw beside the best Polars and DuckDB formulations that we can write, and compares the answers."""
