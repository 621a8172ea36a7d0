"""A copy of the embedded state as the last run or decision left it, from which a lost state is restored."""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

SPARE = "state.spare.sqlite"


def keep_spare(connection: sqlite3.Connection, state: Path) -> None:
    """`vacuum into` reads every row, so a damaged state fails here and does not replace a good copy."""
    spare, partial = state.with_name(SPARE), state.with_name(f"{SPARE}.partial")
    partial.unlink(missing_ok=True)
    try:
        connection.execute("vacuum into ?", [str(partial)])
        partial.replace(spare)
    except (sqlite3.DatabaseError, OSError) as error:
        partial.unlink(missing_ok=True)
        logging.getLogger(__name__).warning("No spare copy of the state could be made: %s", error)


def delete_spare(state: Path) -> None:
    for file in (SPARE, f"{SPARE}.partial", f"{state.name}.damaged"):
        state.with_name(file).unlink(missing_ok=True)


def way_back(state: Path) -> str:
    """For a message about a state that is lost or damaged."""
    if _is_usable(state.with_name(SPARE)):
        return "To go back to its spare copy: dq verify --repair"
    return "Restore it from a backup."


def restore_from_spare(state: Path) -> bool:
    """Only for whoever holds the writer's lock. False, with nothing changed, unless only the copy can be used."""
    spare = state.with_name(SPARE)
    if _is_usable(state) or not _is_usable(spare):
        return False
    shutil.copyfile(spare, partial := state.with_name(f"{SPARE}.partial"))
    if state.exists():
        state.replace(state.with_name(f"{state.name}.damaged"))
    state.with_name(f"{state.name}-journal").unlink(missing_ok=True)
    partial.replace(state)
    return True


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _is_usable(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        with closing(sqlite3.connect(file, timeout=60)) as db:
            is_whole = db.execute("pragma quick_check(1)").fetchall() == [("ok",)]
            return is_whole and bool(db.execute("select 1 from sqlite_master where name = 'runs'").fetchall())
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise
