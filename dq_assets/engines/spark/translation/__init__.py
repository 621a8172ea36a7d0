"""From DuckDB's bound plan of a query to Spark SQL that gives the same rows. Nothing here needs pyspark.

The plan, unlike the text, has every name resolved, every macro expanded and every implicit cast written out, so
no rule of DuckDB's is restated here. What is not listed as equal in both is left to DuckDB on the workers, or refused.
"""
