"""What to add to a source so that a fault that reached gold would be stopped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dq_assets.core.sql import name
from dq_assets.project.tables import Bronze
from dq_assets.project.yaml_file import quoted


@dataclass(frozen=True)
class Remedy:
    file: str
    what: str
    yaml: str


def deadline(table: Bronze, landed: datetime) -> list[Remedy]:
    if arrives := table.source.arrives:
        if arrives.optional:
            return _in(
                table, "the source is optional, so nothing waits for it. Under `arrives`, set", "error_after: 2h"
            )
        return _in(table, "no deadline was missed. Under `arrives`, say how many files are due", "files: <number>")
    hour = (landed.astimezone(table.calendar.zone) + timedelta(hours=1)).hour
    return _in(table, "add", f'arrives: {{by: "0 {hour} * * *"}}')


def band(table: Bronze, landed: datetime, amounts: Sequence[str]) -> list[Remedy]:
    if table.source.event_time and not table.source.arrives:
        return _unfinished(table, landed)
    tighter = _in(table, "if `dq backtest` shows that it would stay quiet, set", "volume: {warn: 15%, block: 35%}")
    measure = _yaml(_identifier(amounts[0])) if amounts else "{ours: count(*), theirs: sum(lines)}"
    tie = f"{{name: ties_to_sender, reconcile: {{with: silver.<totals>, measure: {measure}}}}}"
    return tighter + _in(table, "with the sender's control totals loaded as a source, add under `checks`", f"- {tie}")


def segments(table: Bronze, landed: datetime, column: str) -> list[Remedy]:
    if table.source.event_time and not table.source.arrives:
        return _unfinished(table, landed)
    if column in table.source.volume.by:
        return _in(table, "the segment is too small or too new to be judged. Under `volume`, lower", "min_rows: 1")
    return _in(table, "under `volume`, add", f"by: [{_yaml(column)}]\nmin_rows: 1")


def key(table: Bronze) -> list[Remedy]:
    return _in(table, "name the columns that identify a row", "key: [<column>]")


def filled_in(table: Bronze, column: str) -> list[Remedy]:
    return _in(table, "add under `checks`", f"- {{name: has_{_word(column)}, not_null: [{_yaml(column)}]}}")


def listed(table: Bronze, column: str) -> list[Remedy]:
    check = f"accepted: {{column: {_yaml(column)}, values: [<value>]}}"
    return _in(table, "add under `checks`", f"- {{name: known_{_word(column)}, {check}}}")


def rule(table: Bronze, column: str) -> list[Remedy]:
    check = f"rule: <what must hold of {_word(column)}>"
    return _in(table, "add under `checks`", f"- {{name: {_word(column)}_valid, {check}}}")


def level(table: Bronze, column: str) -> list[Remedy]:
    metric = _yaml(f"avg({_identifier(column)})")
    if table.source.event_time and not table.source.load_traits.whole_table:
        check = f"plausible: {{metric: {metric}, within: 200%}}, on_fail: block"
    else:
        check = f"rule: {_yaml(_identifier(column) + ' < <limit>')}"
    return _in(table, "add under `checks`", f"- {{name: {_word(column)}_plausible, {check}}}")


def _unfinished(table: Bronze, landed: datetime) -> list[Remedy]:
    why = "`volume` cannot judge the newest day until a deadline says that it is finished, so add"
    return [replace(remedy, what=why) for remedy in deadline(table, landed)]


def _in(table: Bronze, what: str, yaml: str) -> list[Remedy]:
    return [Remedy(table.file.shown, what, yaml)]


def _word(column: str) -> str:
    return re.sub(r"\W+", "_", column, flags=re.ASCII)


def _identifier(column: str) -> str:
    return column if re.fullmatch(r"[a-z_]\w*", column, re.ASCII) else name(column)


def _yaml(text: str) -> str:
    return text if re.fullmatch(r"\w[\w() <>]*", text) else quoted(text)
