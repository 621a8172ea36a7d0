"""Run a user's query on a catalog, and let it do nothing but read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dq_assets.core.errors import QueryError, UsageError
from dq_assets.core.sql import sql
from dq_assets.project.project import Project

if TYPE_CHECKING:
    import duckdb


@contextmanager
def query_catalog(project: Project, catalog: Path, text: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    from dq_assets.engines.duck_calls import configure, explained, open_duckdb
    from dq_assets.engines.read_only import what_it_does_besides_reading

    with explained():
        db = open_duckdb()
    with TemporaryDirectory(prefix="dq-") as spill, db:
        configure(db, project.settings.timezone, {"preserve_insertion_order": True, "temp_directory": spill})
        project.warehouse.folder.connect(db)
        with explained():
            db.execute(sql("attach {file} as dq (read_only); use dq", file=str(catalog)))
        try:
            if action := what_it_does_besides_reading(text):
                raise UsageError(
                    f"dq query only reads, so it takes one SELECT and refuses {action}."
                    " To save the rows, add --json and redirect the output."
                )
            with explained():
                yield db.execute(text)
        except QueryError as error:
            raise UsageError(str(error)) from None
