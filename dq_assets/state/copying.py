"""A scratch copy of the state, for runs that nobody will see."""

from collections.abc import Sequence
from pathlib import Path

from dq_assets.core.decisions import Close, Rollback
from dq_assets.core.names import TableName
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
