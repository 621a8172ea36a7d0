"""Hand a frame to a source as one delivery. The next run archives it and puts it through the gate."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import sql
from dq_assets.engines import frames
from dq_assets.engines.duck_calls import explained, open_duckdb
from dq_assets.ingest.landing import InboxLanding
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project

_WITHOUT_DIGITS = str.maketrans("0123456789", "ghijklmnop")
"""Digits in a file's name could be taken for its day."""


def deliver(project: Project, source: str, frame: Any, sender: str, identity: Sequence[object]) -> str:
    """A frame with the `identity` of an earlier one comes to the same path, as a file that is sent again does."""
    table = next((table for table in project.sources if table.name.name == source.lower()), None)
    if table is None:
        raise UsageError(f"there is no source `{source}`. {suggest(source, (t.name.name for t in project.sources))}")
    if not table.source.asset:
        raise UsageError(
            f"{table.file.shown} reads {table.source.origin}. Give it an `asset` instead, to deliver to it."
        )
    name = f"{sender}-{fingerprint(*identity).translate(_WITHOUT_DIGITS)}"
    # Opening the state refuses another's warehouse.
    with open_state(project, writes=False), TemporaryDirectory(prefix="dq-") as scratch:
        _write(frame, file := Path(scratch, "frame.parquet"), project.settings.timezone)
        return InboxLanding.of(table, project.warehouse).put(file, name)


def _write(frame: Any, file: Path, timezone: str) -> None:
    import pandas as pd

    with explained(), open_duckdb(timezone, {"preserve_insertion_order": True}) as db:
        if isinstance(frame, pd.DataFrame):
            frames.register(db, "frame", frame.reset_index(drop=not any(frame.index.names)))
        elif hasattr(frame, "__arrow_c_stream__"):
            db.from_arrow(frame.__arrow_c_stream__()).to_table("frame")
        else:
            raise UsageError(
                f"a delivery is a pandas or Polars DataFrame or an Arrow table, not {type(frame).__name__}"
            )
        db.execute(sql("copy frame to {file} (format parquet)", file=str(file)))
