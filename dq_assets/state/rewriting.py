"""Rewrite whatever the state holds that may quote a value."""

import json
from collections.abc import Callable, Collection
from typing import Any

from dq_assets.state.store import State

_RECORDS = {"check_results": "result", "incidents": "incident", "outbox": "message", "decisions": "decision"}
_TEXTS = {"table_results": "message", "runs": "error"}


def rewrite_quotes(
    state: State, of_json: Callable[[Any], Any], of_text: Callable[[str], str], forget: Collection[str]
) -> int:
    """Returns how many records changed. The old bytes do not stay on disk."""
    db, changed = state.db, 0
    with db.transaction():
        for table, column in _RECORDS.items():
            for id_, text in db.execute(f"select id, {column} from {table}"):
                stored = json.loads(text)
                if (clean := of_json(stored)) != stored:
                    db.execute(f"update {table} set {column} = ? where id = ?", json.dumps(clean), id_)
                    changed += 1
        for table, column in _TEXTS.items():
            for id_, text in db.execute(f"select id, {column} from {table} where {column} <> ''"):
                db.execute(f"update {table} set {column} = ? where id = ?", of_text(text), id_)
        for table, number, text in db.execute("select table_name, version, basis from versions"):
            stored = json.loads(text)
            forgotten = [stored.get("memory", {}).pop(check, None) for check in forget]
            if (loads := of_json(stored.get("loads"))) != stored.get("loads") or any(forgotten):
                update = "update versions set basis = ? where table_name = ? and version = ?"
                db.execute(update, json.dumps(stored | ({"loads": loads} if loads else {})), table, number)
    db.compact([*_RECORDS, *_TEXTS, "versions"])
    return changed
