"""The competition: each module is the fastest formulation found for one kind of feature, in Polars or DuckDB alone."""
