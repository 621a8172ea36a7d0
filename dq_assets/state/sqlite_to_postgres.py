"""An unused Postgres schema takes over the history of the embedded state."""

from contextlib import closing
from pathlib import Path

from dq_assets.core.sql import name, names
from dq_assets.state.database import Database
from dq_assets.state.schema import has_history, migrate
from dq_assets.state.spare_copy import delete_spare
from dq_assets.state.sqlite import FILE, SQLite
from dq_assets.state.store import State

ROWS_AT_ONCE = 2000


def left_behind(state: State, folder: Path) -> bool:
    """Whether the folder's embedded state has a history, and the new one none."""
    if not (folder / FILE).exists() or state.has_history():
        return False
    with closing(SQLite(folder)) as old:
        return old.has_table("versions") and has_history(old)


def take_over(state: State, folder: Path) -> None:
    """The file is then renamed, so that nothing goes on with a history that has fallen behind."""
    new, file = state.db, folder / FILE
    if not file.exists() or has_history(new):
        return
    with new.lock("writer", on_wait=lambda: None):
        if not file.exists() or has_history(new):
            return
        with closing(SQLite(folder)) as old, old.lock("writer", on_wait=lambda: None):
            migrate(old)
            if not has_history(old):
                return
            with old.transaction(), new.transaction():
                _copy(old, new)
        file.replace(file.with_name(f"{FILE}.moved"))
        delete_spare(file)


def _copy(old: Database, new: Database) -> None:
    listing = "select name from sqlite_master where type = 'table' and name not like 'sqlite_%' order by rowid"
    tables = [table for (table,) in old.execute(listing)]
    for table in reversed(tables):
        new.execute(f"delete from {name(table)}")
    for table in tables:
        columns = [column for (column,) in old.execute("select name from pragma_table_info(?)", table)]
        select = f"select rowid, {names(columns)} from {name(table)} where rowid > ? order by rowid limit ?"
        insert = f"insert into {name(table)} ({names(columns)}) values ({', '.join('?' * len(columns))})"
        last = 0
        while rows := old.execute(select, last, ROWS_AT_ONCE):
            new.execute_many(insert, [row[1:] for row in rows])
            last = rows[-1][0]
    for table, reached in old.execute("select name, seq from sqlite_sequence where seq > 0"):
        new.execute("select setval(pg_get_serial_sequence(?, 'id'), ?)", table, reached)
