"""Rewrite whatever the state holds that may quote a value."""

import json
from collections.abc import Callable
from typing import Any

from dq_assets.state.store import State

_RECORDS = {"check_results": "result", "incidents": "incident", "outbox": "message", "decisions": "decision"}


def rewrite_quotes(state: State, of_json: Callable[[Any], Any], of_text: Callable[[str], str]) -> int:
    """Returns how many records changed. The old bytes do not stay on disk."""
    db, changed = state.db, 0
    with db.transaction():
        for table, column in _RECORDS.items():
            for id_, text in db.execute(f"select id, {column} from {table}"):
                stored = json.loads(text)
                if (clean := of_json(stored)) != stored:
                    db.execute(f"update {table} set {column} = ? where id = ?", json.dumps(clean), id_)
                    changed += 1
        for id_, text in db.execute("select id, message from table_results where message <> ''"):
            db.execute("update table_results set message = ? where id = ?", of_text(text), id_)
        for table, number, text in db.execute("select table_name, version, basis from versions"):
            stored = json.loads(text)
            profiled = stored.get("memory", {}).pop("profile", None)  # It names categories, and is made again.
            if (loads := of_json(stored.get("loads"))) != stored.get("loads") or profiled:
                update = "update versions set basis = ? where table_name = ? and version = ?"
                db.execute(update, json.dumps(stored | ({"loads": loads} if loads else {})), table, number)
    db.compact([*_RECORDS, "table_results", "versions"])
    return changed
