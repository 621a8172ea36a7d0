"""The cluster engine. DuckDB binds each query, and Spark runs what it bound."""
