"""Take out of the record what it should not have quoted, as when a column is marked sensitive late."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from dq_assets.core import personal, variables
from dq_assets.core.names import TableName
from dq_assets.core.quoting import HIDDEN
from dq_assets.engines.queries import Columns
from dq_assets.oncall.routing import LAST_RESORT
from dq_assets.project.project import Project
from dq_assets.project.sensitive import Sensitivity
from dq_assets.state.rewriting import rewrite_quotes
from dq_assets.state.store import State

_PROSE = {"message", "text", "segment", "causes", "findings", "by_rules", "by_model", "diagnosis", "remedy"}
_WHOLE_ROWS = re.compile(r"; the first is .*|The \d+ sampled rows.*")
_BAD_CELL = re.compile(r'(, column [^:]+: )"[^\n]*?"(?= is )')


def scrub_record(project: Project, state: State, columns: Mapping[TableName, Columns]) -> int:
    """Only for whoever holds the writer's lock. Returns how many records it changed. Every stored sample goes."""
    served = {table: state.versions.latest(table).snapshots.rows.columns for table in project.tables}
    sensitivity = Sensitivity(project.tables, lambda table: columns.get(table) or served[table] or None)
    sensitive = {column for table in project.tables for column in sensitivity.reasons(table)}
    changed = rewrite_quotes(state, lambda value: _record(value, sensitive), lambda text: _text(text, sensitive))
    if (messages := project.warehouse.home / LAST_RESORT).is_file():
        lines = (_record(json.loads(line), sensitive) for line in messages.read_text().splitlines())
        messages.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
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
