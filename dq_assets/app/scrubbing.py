"""`dq scrub`: take out of the record what it should not have quoted, as when a column is marked sensitive late."""

import json
import re
from collections.abc import Collection
from typing import Any

from dq_assets.app.validate import validate
from dq_assets.catalog.refresh import refresh_catalog
from dq_assets.core import personal, variables
from dq_assets.core.quoting import HIDDEN
from dq_assets.oncall.routing import LAST_RESORT
from dq_assets.pipeline.opening import open_state
from dq_assets.project.project import Project
from dq_assets.project.sensitive import Sensitivity

_RECORDS = {"check_results": "result", "incidents": "incident", "outbox": "message", "decisions": "decision"}
_REWRITTEN = ", ".join([*_RECORDS, "table_results", "versions"])
_PROSE = {"message", "text", "segment", "causes", "findings", "by_rules", "by_model", "diagnosis", "remedy"}
_WHOLE_ROWS = re.compile(r"; the first is .*|The \d+ sampled rows.*")
_BAD_CELL = re.compile(r'(, column [^:]+: )"[^\n]*?"(?= is )')


def scrub(project: Project) -> int:
    """Returns how many records it changed. Every stored sample goes."""
    columns, changed = validate(project), 0
    with open_state(project) as state, state.lock("writer", on_wait=lambda: None):
        db = state.db
        served = {table: state.versions.latest(table).snapshots.rows.columns for table in project.tables}
        sensitivity = Sensitivity(project.tables, lambda table: columns.get(table) or served[table] or None)
        sensitive = {column for table in project.tables for column in sensitivity.reasons(table)}
        with db.transaction():
            for table, column in _RECORDS.items():
                for id_, text in db.execute(f"select id, {column} from {table}"):
                    if (clean := _record(stored := json.loads(text), sensitive)) != stored:
                        db.execute(f"update {table} set {column} = ? where id = ?", json.dumps(clean), id_)
                        changed += 1
            for id_, text in db.execute("select id, message from table_results where message <> ''"):
                db.execute("update table_results set message = ? where id = ?", _text(text, sensitive), id_)
            for name, number, provenance in db.execute("select table_name, version, basis from versions"):
                stored = json.loads(provenance)
                if (loads := _record(stored.get("loads"), sensitive)) != stored.get("loads"):
                    update = "update versions set basis = ? where table_name = ? and version = ?"
                    db.execute(update, json.dumps(stored | {"loads": loads}), name, number)
        db.execute(f"vacuum full {_REWRITTEN}" if project.settings.state else "vacuum")
        if (messages := project.warehouse.home / LAST_RESORT).is_file():
            lines = (_record(json.loads(line), sensitive) for line in messages.read_text().splitlines())
            messages.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        project.warehouse.catalog.unlink(missing_ok=True)
        refresh_catalog(project, state)
    return changed


def _record(value: Any, sensitive: Collection[str], prose: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _record(item, sensitive, key in _PROSE) for key, item in value.items() if key != "sample"}
    if isinstance(value, list):
        return [_record(item, sensitive, prose) for item in value]
    return _text(value, sensitive) if prose and isinstance(value, str) else value


def _text(text: str, sensitive: Collection[str]) -> str:
    text = personal.masked(variables.hide(_WHOLE_ROWS.sub("", text)), HIDDEN)
    for column in sensitive:
        text = re.sub(rf"\b({re.escape(column)}=)(?!\*\*\*).*?(?=, \w+=|[;:\n]| on \d| twice|$)", rf"\1{HIDDEN}", text)
    return _BAD_CELL.sub(rf'\1"{HIDDEN}"', text) if sensitive else text
