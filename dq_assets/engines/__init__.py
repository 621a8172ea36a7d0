"""Run SQL and write Parquet."""
