"""Watched table: it has the columns that it had when it was last accepted."""

from collections.abc import Iterator, Mapping

from dq_assets.checks.base import Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.schema import Schema
from dq_assets.core import phrases
from dq_assets.core.results import Finding, Outcome
from dq_assets.engines.databases.columns import DatabaseColumn

Declared = Mapping[str, DatabaseColumn]


class WatchedSchema(Schema):
    guarantee = "No column has been dropped, renamed or given another type."
    releasable = True

    def is_due(self, context: CheckContext) -> bool:
        return True

    def judge(self, context: CheckContext) -> Verdict:
        now = context.measured.declared
        if not context.measured.observed:
            return Verdict.skip(f"its {phrases.count(len(now), 'column')} will be what later runs compare with")
        findings = sorted(
            changes(context.measured.observed.columns, now), key=lambda finding: -finding.outcome.severity
        )
        summary = f"{phrases.count(len(now), 'column')}, as before"
        return Verdict(tuple(findings), summary, remedy="Have the table's owner put it back, or mend what reads it")


def changes(before: Declared, now: Declared) -> Iterator[Finding]:
    new = [column for column in now if column not in before]
    for position, (column, was) in enumerate(before.items()):
        if column not in now:
            in_its_place = list(now)[position : position + 1]
            if in_its_place and in_its_place[0] in new and now[in_its_place[0]].holds_all_of(was):
                new.remove(in_its_place[0])
                yield block(f"{column} is gone, and {in_its_place[0]} is in its place: a rename", segment=column)
            else:
                yield block(f"{column} has been dropped", segment=column)
        elif now[column] != was:
            outcome = Outcome.NOTE if now[column].holds_all_of(was) else Outcome.BLOCK
            message = f"{column} was {was.declared}, and is {now[column].declared}"
            yield Finding(outcome, message, segment=column, value=now[column].declared)
    if new:
        yield Finding(Outcome.NOTE, f"new: {phrases.some(new, most=10, separator=', ')}")
