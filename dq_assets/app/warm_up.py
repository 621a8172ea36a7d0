"""Start DuckDB while Python is still importing the rest, since start-up is a large share of a night."""

from dq_assets.engines.duck_calls import start_ahead


def warm_up(publishes: bool) -> None:
    """One database for the SQL parser and one for the engine; and one for the catalog, if anything is published."""
    start_ahead(3 if publishes else 2)
