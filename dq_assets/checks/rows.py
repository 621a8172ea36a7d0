"""Checks that judge each row by itself. All of a table's are counted in one scan."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dq_assets.checks.base import Declared, Verdict
from dq_assets.checks.subject import Subject
from dq_assets.core import phrases
from dq_assets.core.decisions import Accepted
from dq_assets.core.names import FAILED_CHECKS
from dq_assets.core.results import Finding, Numbers, Outcome, Sample
from dq_assets.core.settings import Percent
from dq_assets.core.sql import Sql, day_in, join, name, names, sql
from dq_assets.engines.dialect import expression
from dq_assets.storage.snapshot import day_of, slice_of

QUARANTINE_TOLERATES = 0.05
RETURNING = "Correct the data, or the check. A row comes back from quarantine once it passes"

ROW = Sql("dq_row")
"""The alias of the row being judged, for use in a subquery."""


@dataclass(frozen=True)
class Tally:
    rows: int
    failed: int


class RowCheck(Declared):
    on_fail: Literal["block", "warn", "report", "quarantine"] = "block"  # type: ignore[assignment]
    tolerate: Percent | None = None

    @abstractmethod
    def passes(self, subject: Subject) -> Sql:
        """A condition on the row. NULL is a failure."""

    @abstractmethod
    def complaint(self) -> str:
        """Completes "3 of 900 rows ..."."""

    def culprits(self) -> Sequence[str]:
        """Columns whose failing values are worth naming."""
        return ()

    @property
    def quarantines(self) -> bool:
        return self.on_fail == "quarantine"

    def applies(self) -> Sql:
        return sql("coalesce({w}, false)", w=expression(self.where)) if self.where else Sql("true")

    def fails(self, subject: Subject) -> Sql:
        return sql("({applies} and not coalesce({passes}, false))", applies=self.applies(), passes=self.passes(subject))

    def judged_rows(self, subject: Subject) -> Sql:
        return subject.with_quarantined(subject.days) if self.quarantines else subject.written()

    def try_out(self, subject: Subject) -> None:
        subject.engine.columns(sql("(select {f} from {r} as {a})", f=self.fails(subject), r=subject.rows.all(), a=ROW))

    def judge(self, subject: Subject) -> Verdict:
        return self.judge_tally(subject, tally([self], subject)[0])

    def is_due(self, subject: Subject) -> bool:
        return bool(subject.days or subject.memory)

    def judge_tally(self, subject: Subject, tally: Tally) -> Verdict:
        verdict = self._of_written_rows(subject, tally)
        return self._with_rows_still_served(subject, tally, verdict) if self.on_fail == "warn" else verdict

    def _with_rows_still_served(self, subject: Subject, tally: Tally, verdict: Verdict) -> Verdict:
        """A warning lets its rows be published, so it stands until they are corrected or released."""
        values = {day_of(slice_): value for slice_, value in (subject.memory or {}).items()}
        rewritten = subject.days.intersection(values)
        values = {day: value for day, value in values.items() if day not in rewritten and day in subject.rows.counts}
        if rewritten and tally.failed and not verdict.findings:
            found = self._by_day(subject, self._failing(subject), Outcome.WARN, "")
            values |= {finding.day: finding.value for finding in found if finding.day in rewritten}
        earlier = {day: v for day, v in values.items() if Accepted(self.name, day, "", v) not in subject.released}
        memory = {slice_of(day): value for day, value in earlier.items()}
        verdict = replace(verdict, memory=memory | {slice_of(f.day): f.value for f in verdict.findings})
        if not earlier:
            return verdict
        rows = sum(int(value.split()[0]) for value in earlier.values())
        days = phrases.some(sorted(str(day) for day in earlier if day), separator=", ")
        message = f"{phrases.count(rows, 'row')} still being served {self.complaint()}" + (days and f", on {days}")
        findings = (*verdict.findings, *(Finding(Outcome.WARN, message, day, value=v) for day, v in earlier.items()))
        if verdict.findings:
            return replace(verdict, findings=findings)
        return replace(verdict, findings=findings, skipped=False, passed_records=None, failed_records=None)

    def _failing(self, subject: Subject) -> Sql:
        return sql("(select * from {r} as {a} where {f})", r=self.judged_rows(subject), a=ROW, f=self.fails(subject))

    def _of_written_rows(self, subject: Subject, tally: Tally) -> Verdict:
        if not tally.rows:
            return Verdict.skip("no row was written" + (" that meets its `where`" if self.where else ""))
        usual = QUARANTINE_TOLERATES if self.quarantines else 0
        limit = usual if self.tolerate is None else self.tolerate
        outcome = self.outcome(tally, limit)
        findings: tuple[Finding, ...] = ()
        summary, sample = f"all {phrases.count(tally.rows, 'row')} pass", Sample()
        if tally.failed:
            share = phrases.percent(tally.failed / tally.rows)
            allowed = f"; {phrases.percent(limit)} is tolerated" if limit else ""
            summary = f"{tally.failed:,} of {phrases.count(tally.rows, 'row')} ({share}{allowed}) {self.complaint()}"
        if outcome is not Outcome.PASS:
            failing = self._failing(subject)
            findings = self._by_day(subject, failing, outcome, summary + self._naming(subject, failing))
            sample = self.sample(subject, failing)
        return Verdict(
            findings,
            summary,
            numbers=Numbers(tally.failed, high=int(limit * tally.rows)),
            passed_records=tally.rows - tally.failed,
            failed_records=tally.failed,
            sample=sample,
            remedy=RETURNING if outcome is Outcome.WARN else "",
        )

    def outcome(self, tally: Tally, limit: float) -> Outcome:
        if tally.failed / tally.rows > limit:
            return Outcome.BLOCK
        return Outcome.WARN if tally.failed and self.quarantines else Outcome.PASS

    def sample(self, subject: Subject, failing: Sql) -> Sample:
        return subject.engine.sample(failing)

    def _by_day(self, subject: Subject, failing: Sql, outcome: Outcome, message: str) -> tuple[Finding, ...]:
        """A finding for each day, so that a release covers those rows on that day and no others."""
        day = day_in(subject.day_column)
        query = "select {d}, count(*), {digest} from (select {c} from {f}) group by 1 order by 1"
        columns, digest = subject.rows.columns, subject.engine.lasting_digest(list(subject.rows.columns))
        counts = subject.engine.rows(sql(query, d=day, digest=digest, c=steady(columns), f=failing))
        if days := [str(day) for day, _, _ in counts if day]:
            message += f", on {phrases.some(days, separator=', ')}"
        if self.quarantines and outcome is Outcome.WARN:
            message += f". They are in quarantine.{subject.table.name}"
        return tuple(Finding(outcome, message, day, value=f"{rows} {digest}") for day, rows, digest in counts)

    def _naming(self, subject: Subject, failing: Sql) -> str:
        if not (columns := self.culprits()):
            return ""
        query = "select {c}, count(*) over () from {f} group by {c} order by count(*) desc, {c} limit 3"
        found = subject.engine.rows(sql(query, c=names(columns), f=failing))
        return ": " + phrases.some([phrases.segment(columns, row[:-1]) for row in found], found[0][-1])


def steady(columns: Mapping[str, str]) -> Sql:
    """Floats are summed in no fixed order, and their last digits must not undo a release."""
    return join(
        sql("try_cast({c} as float) as {c}", c=name(column)) if kind == "DOUBLE" else name(column)
        for column, kind in columns.items()
    )


def tally(checks: Sequence[RowCheck], subject: Subject) -> list[Tally]:
    """The checks must all judge the same rows."""
    flags = join(
        sql("{a} as {an}, {f} as {fn}", a=check.applies(), an=name(f"a{n}"), f=check.fails(subject), fn=name(f"f{n}"))
        for n, check in enumerate(checks)
    )
    counts = join(sql("count_if({c})", c=name(f"{flag}{n}")) for n in range(len(checks)) for flag in "af")
    rows = checks[0].judged_rows(subject)
    found = subject.engine.row(sql("select {c} from (select {f} from {r} as {a})", c=counts, f=flags, r=rows, a=ROW))
    return [Tally(found[2 * n] or 0, found[2 * n + 1] or 0) for n in range(len(checks))]


def tagged(relation: Sql, checks: Sequence[RowCheck], subject: Subject) -> Sql:
    """The relation with one more column, which names every check that the row fails, or is empty."""
    tags = join(sql("case when {f} then {n} end", f=check.fails(subject), n=check.name) for check in checks)
    query = "(select *, concat_ws(', ', {tags}) as {column} from {r} as {a})"
    return sql(query, tags=tags, column=name(FAILED_CHECKS), r=relation, a=ROW)
