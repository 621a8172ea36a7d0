"""Stream a table or a query out of a database, through SQLAlchemy."""

from pathlib import Path
from typing import Any

import duckdb
import sqlalchemy as sa

from dq_assets.core import urls
from dq_assets.core.errors import BuildError
from dq_assets.engines.databases import drivers
from dq_assets.ingest.database.cursor import Cursor
from dq_assets.ingest.database.window import Window
from dq_assets.project.source import DatabaseSettings


def fetch_window(
    db: duckdb.DuckDBPyConnection,
    database: DatabaseSettings,
    cursor: Cursor | None,
    since: object,
    project_folder: Path,
    scratch: Path,
) -> Window:
    """One statement brings the rows, so all are of one moment."""
    failures: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError, ImportError)
    try:
        engine = _engine(database, project_folder)
        failures += (engine.dialect.loaded_dbapi.Error,)  # COPY goes past SQLAlchemy.
        if engine.driver == "psycopg":
            from dq_assets.ingest.database.postgres_copy import fetch
        else:
            from dq_assets.ingest.database.row_by_row import fetch
        with engine.connect() as connection:
            connection.execution_options(postgresql_readonly=True)
            statement = _everything(database)
            if since is not None and database.cursor:
                headers = connection.execute(statement.where(sa.false())).keys()
                spelt = next((h for h in headers if h.lower() == database.cursor.lower()), database.cursor)
                statement = statement.where(sa.or_(sa.column(spelt) >= since, sa.column(spelt).is_(None)))
            return fetch(db, connection, statement, cursor, scratch)
    except failures as error:
        cause = urls.scrubbed(getattr(error, "orig", None) or error, database.url)
        remedy = ". Install that driver" if isinstance(error, ImportError | sa.exc.NoSuchModuleError) else ""
        raise BuildError(f"{database.origin} could not be read: {cause}{remedy}") from None


def _everything(database: DatabaseSettings) -> sa.Select[Any]:
    origin: sa.FromClause
    if database.query:
        # A colon would begin a parameter, and a closing comment would swallow the bracket.
        origin = sa.text(database.query.rstrip().rstrip(";").replace(":", r"\:") + "\n").columns().subquery("pulled")
    else:
        schema, _, table = (database.table or "").rpartition(".")
        origin = sa.table(table, schema=schema or None)
    return sa.select(sa.literal_column("*")).select_from(origin)


def _engine(database: DatabaseSettings, folder: Path) -> sa.Engine:
    url = sa.make_url(database.url.get_secret_value())
    if url.get_backend_name() != "sqlite":
        return drivers.engine_for(database.url, database.origin)
    if not (file := folder / (url.database or "")).is_file():  # Connecting would create it.
        raise BuildError(f"{database.origin} could not be read: there is no file {file}")
    return sa.create_engine(url.set(database=str(file)), poolclass=sa.NullPool)
