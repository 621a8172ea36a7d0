"""Copy the state: to a scratch folder, for runs that nobody will see, or from SQLite to an unused Postgres schema."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from dq_assets.core.decisions import Close, Rollback
from dq_assets.core.names import TableName
from dq_assets.core.sql import name, names
from dq_assets.state.database import Database
from dq_assets.state.schema import has_history, migrate
from dq_assets.state.sqlite import FILE, SQLite, delete_spare
from dq_assets.state.store import State

_WHAT_THE_GATE_READS = (
    "deliveries",
    "content_days",
    "readings",
    "holds",
    "erasure_steps",
    "screened_files",
    "versions",
    "decisions",
    "bookmarks",
    "verifications",
    "file_digests",
)


def scratch_copy(original: State | None, folder: Path) -> State:
    """Without its rollbacks, which would pin a table."""
    copy = State.in_folder(folder)
    copy.db.execute("pragma synchronous = off")
    if original:
        with original.transaction():
            for table in _WHAT_THE_GATE_READS:
                _insert(copy, table, original.db.execute(f"select * from {table}"))
    copy.db.execute("delete from versions where pending is not null")
    copy.db.execute("delete from decisions where kind = ?", Rollback.kind)
    return copy


def reopen(copy: State) -> None:
    """As it was before any day was closed."""
    copy.db.execute("delete from decisions where kind = ?", Close.kind)


def copy_versions(table: TableName, original: State, copy: State) -> None:
    """In place of those that the copy has."""
    copy.db.execute("delete from versions where table_name = ?", table)
    _insert(copy, "versions", original.db.execute("select * from versions where table_name = ?", table))


def _insert(state: State, table: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        state.db.execute_many(f"insert into {table} values ({', '.join('?' * len(rows[0]))})", rows)


ROWS_AT_ONCE = 2000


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
