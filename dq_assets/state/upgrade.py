"""Bring what releases 1.0 and 2.0 recorded up to date, where SQL cannot. It runs once, as part of the migration."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from dq_assets.core.day_record import Mark, Remark, dates_marked
from dq_assets.core.days import Day
from dq_assets.core.decisions import Erasure, Release, ReleasedFinding
from dq_assets.core.deliveries import Hold
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status
from dq_assets.state.database import Database
from dq_assets.state.decisions import Decisions
from dq_assets.state.deliveries import Deliveries
from dq_assets.state.encoding import from_json
from dq_assets.state.versions import Version, Versions

Passed = dict[ReleasedFinding, set[int]]
"""Each block that was released, with the versions that passed the gate in spite of it."""
_MOVED_FIELDS = {
    "loads": ("bronze", "loads"),
    "deadlines_since": ("bronze", "deadlines_since"),
    "places": ("silver", "taken_in"),
    "successions": ("silver", "replacements"),
    "parts": ("silver", "parts"),
}
"""Each key of a stored provenance that now belongs to one of its parts, with its name there."""


def upgrade_records(db: Database) -> None:
    _divide_provenances(db)
    _move_holds(db)
    note_erased_types(db)
    _record_released_days(db)


def _divide_provenances(db: Database) -> None:
    for table, number in db.execute("select table_name, version from versions"):
        [(text,)] = db.execute("select basis from versions where table_name = ? and version = ?", table, number)
        stored = json.loads(text)
        for key in _MOVED_FIELDS.keys() & stored.keys():
            part, name = _MOVED_FIELDS[key]
            stored.setdefault(part, {})[name] = stored.pop(key)
        update = "update versions set basis = ? where table_name = ? and version = ?"
        db.execute(update, json.dumps(stored), table, number)


def _move_holds(db: Database) -> None:
    for (text,) in db.execute("delete from bookmarks where name = 'held deliveries' returning value"):
        Deliveries(db).set_holds(from_json(dict[str, list[Hold]], text).get("holds", []))


def note_erased_types(db: Database) -> None:
    """Release 2.0.0 did not record the types that an erasure was made with.

    An erasure deletes the versions before it, so the oldest version of bronze has those types.
    """
    decisions, versions = Decisions(db), Versions(db)
    for id_, decision in decisions.where("kind = ?", Erasure.kind).items():
        assert isinstance(decision, Erasure)
        bronze, erased = decision.table.in_layer("bronze"), decision.erased
        if retained := versions.retained(bronze):
            types = versions.snapshots(bronze, retained[0]).rows.columns
            columns = erased.row_columns or (erased.column,)
            if types.keys() >= set(columns):
                erased = replace(erased, row_columns=columns, row_types=tuple(types[column] for column in columns))
                decisions.update(id_, replace(decision, erased=erased))


def _record_released_days(db: Database) -> None:
    """Give versions a record of days, from the releases that let them through.

    A version with no released failure keeps no record, so all its days are `unchecked`.
    """
    released: dict[TableName, set[ReleasedFinding]] = defaultdict(set)
    for decision in Decisions(db).of_kind(Release):
        released[decision.table].update(decision.accepted)
    if not released:
        return
    passed = {table: _passed(db, table, findings) for table, findings in released.items()}
    versions, own, inputs = Versions(db), {}, {}
    for name, number in db.execute("select table_name, version from versions where pending is null"):
        if version := versions.get(TableName(name), number):
            own[version.table, number] = tuple(_accepted(version, passed.get(version.table, {})))
            inputs[version.table, number] = version.provenance.inputs
    for table, number in own:
        lineage = [(table, number)]
        for ancestor in lineage:  # It grows as it is read.
            lineage += [found for found in inputs.get(ancestor, {}).items() if found not in lineage]
        accepted = [
            remark if ancestor[0] == table else replace(remark, upstream=ancestor[0])
            for ancestor in lineage
            for remark in own.get(ancestor, ())
        ]
        if accepted and (version := versions.get(table, number)):
            record = (*dict.fromkeys(accepted), *_other_remarks(version, accepted))
            versions.rebase(table, number, replace(version.provenance, days=record))


def _passed(db: Database, table: TableName, released: set[ReleasedFinding]) -> Passed:
    blocked: set[ReleasedFinding] = set()
    seen_in: Passed = defaultdict(set)
    for check in {finding.check for finding in released}:
        for number, status, text in db.execute(
            "select t.version, t.status, c.result from table_results as t join check_results as c"
            " on c.table_result = t.id where t.table_name = ? and c.check_name = ? and c.outcome <> 'pass'",
            *(table, check),
        ):
            result = from_json(CheckResult, text)
            for finding in result.findings:
                identity = ReleasedFinding(check, *finding.identity)
                if Status(status).ok:
                    seen_in[identity].add(number)
                elif finding.outcome is Outcome.BLOCK or result.waits:
                    blocked.add(identity)
    return {finding: seen_in[finding] for finding in released & blocked}


def _accepted(version: Version, passed: Passed) -> Iterator[Remark]:
    """A failure is still served unless its day has been written since it last passed. Lateness leaves no finding."""
    days: dict[str, set[Day]] = defaultdict(set)
    for finding, numbers in passed.items():
        written = version.number
        if version.is_dated and finding.day and version.table.is_stored:
            written = version.snapshots.changed_in.get(finding.day.isoformat(), 0)
        never_came = not numbers and finding.day in version.provenance.watermarks.excused
        if never_came or any(written <= number <= version.number for number in numbers):
            days[finding.check].add(finding.day)
    return (Remark.about(Mark.ACCEPTED, check, days[check], None, version.newest_day or date.min) for check in days)


def _other_remarks(version: Version, accepted: list[Remark]) -> Iterator[Remark]:
    if version.table.traits.has_deliveries:
        return
    newest, with_rows = version.newest_day or date.min, version.rows_by_day
    yield Remark.about(Mark.UNCHECKED, "", with_rows or [newest], None, newest)
    first = min(with_rows, default=date.max)
    if missing := {day for day in dates_marked(accepted, Mark.ACCEPTED) if day > first and day not in with_rows}:
        yield Remark.about(Mark.MISSING, "", missing, None, newest)
