"""Stream a table or a query out of a database, through SQLAlchemy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_assets.core import urls
from dq_assets.core.errors import BuildError
from dq_assets.engines.databases import drivers
from dq_assets.project.database import DatabaseSettings

ROWS_AT_ONCE = 10_000
Rows = Sequence[Sequence[Any]]


@contextmanager
def selected(database: DatabaseSettings, since: object, folder: Path) -> Iterator[tuple[list[str], Iterator[Rows]]]:
    """The names of the columns, and the rows in batches. One statement, so all are of one moment."""
    try:
        with _engine(database, folder).connect() as connection:
            connection.execution_options(postgresql_readonly=True)
            statement = _everything(database)
            if since is not None and database.cursor:
                headers = connection.execute(statement.where(sa.false())).keys()
                spelt = next((h for h in headers if h.lower() == database.cursor.lower()), database.cursor)
                statement = statement.where(sa.or_(sa.column(spelt) >= since, sa.column(spelt).is_(None)))
            result = connection.execute(statement.execution_options(yield_per=ROWS_AT_ONCE))
            yield list(result.keys()), result.partitions()
    except (sa.exc.SQLAlchemyError, ImportError) as error:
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
