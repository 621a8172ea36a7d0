"""A job that does nothing. What it costs to start is Dagster's own share of a night."""

import dagster as dg


@dg.op
def nothing() -> None:
    pass


@dg.job(executor_def=dg.in_process_executor)
def empty() -> None:
    nothing()
