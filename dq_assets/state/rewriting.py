"""Rewrite whatever the state holds that may quote a value."""

import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

from dq_assets.state.store import State

_RECORDS = {"check_results": "result", "incidents": "incident", "outbox": "message", "decisions": "decision"}
_TEXTS = {"table_results": "message", "runs": "error"}
ROWS_AT_ONCE = 5000


def rewrite_quotes(
    state: State, of_json: Callable[[Any], Any], of_text: Callable[[str], str], forget: Collection[str]
) -> int:
    """Returns how many records changed. The old bytes do not stay on disk."""
    db, changed = state.db, 0
    with db.transaction():
        for table, column in _RECORDS.items():
            for id_, text in _in_pages(state, table, column):
                stored = json.loads(text)
                if (clean := of_json(stored)) != stored:
                    db.execute(f"update {table} set {column} = ? where id = ?", json.dumps(clean), id_)
                    changed += 1
        for table, column in _TEXTS.items():
            for id_, text in _in_pages(state, table, column):
                db.execute(f"update {table} set {column} = ? where id = ?", of_text(text), id_)
        for table, number in db.execute("select table_name, version from versions"):
            [(text,)] = db.execute("select basis from versions where table_name = ? and version = ?", table, number)
            stored = json.loads(text)
            forgotten = [stored.get("memory", {}).pop(check, None) for check in forget]
            restated, bronze = stored.get("silver", {}).get("restated", ()), stored.get("bronze", {})
            forgotten += [day.pop("totals", None) for day in restated]  # A day may have one row.
            if (loads := of_json(bronze.get("loads"))) != bronze.get("loads") or any(forgotten):
                bronze.update({"loads": loads} if loads else {})
                update = "update versions set basis = ? where table_name = ? and version = ?"
                db.execute(update, json.dumps(stored), table, number)
    db.compact([*_RECORDS, *_TEXTS, "versions"])
    return changed


def _in_pages(state: State, table: str, column: str) -> Iterator[tuple[int, str]]:
    """The id and the text of each row that has any, without holding years of them at once."""
    query, last = f"select id, {column} from {table} where id > ? and {column} <> '' order by id limit ?", 0
    while page := state.db.execute(query, last, ROWS_AT_ONCE):
        yield from page
        last = page[-1][0]
