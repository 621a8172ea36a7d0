"""What a check sees of a table: its rows by day, in Parquet files or behind any query."""
