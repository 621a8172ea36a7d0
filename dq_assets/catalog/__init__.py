"""catalog.duckdb, where readers find a view of every table and the record of results."""
