"""`unique` for a source, where what it means depends on how the source is loaded."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.checks.base import Verdict, block
from dq_assets.checks.schema import replace_or_reject
from dq_assets.checks.subject import Subject
from dq_assets.checks.unique import Unique, null_key, repeated
from dq_assets.core import phrases
from dq_assets.core.deliveries import Fault, Load
from dq_assets.core.names import DELIVERY
from dq_assets.core.results import Numbers
from dq_assets.core.sql import Sql, name, names, sql, where, with_keys
from dq_assets.engines.base import Engine


class SourceUnique(Unique):
    load: str
    latest_by: str | None = None

    def is_due(self, subject: Subject) -> bool:
        return bool(subject.days or self._faulty(subject))

    def judge(self, subject: Subject) -> Verdict:
        if faulty := self._faulty(subject):
            faults = [load.reading.key_fault for load in faulty if load.reading.key_fault]
            failed = sum(fault.rows or 0 for fault in faults)
            return Verdict(
                tuple(block(fault.message, segment=load.path) for load, fault in zip(faulty, faults, strict=True)),
                numbers=Numbers(failed, high=0),
                passed_records=sum(load.reading.rows for load in faulty) - failed,
                failed_records=failed,
                sample=faults[0].sample,
                remedy=replace_or_reject(faulty[0].path),
            )
        if self.load == "append" and not self.key:
            return self._overlaps(subject)
        if self.load == "append":
            verdict = super().judge(subject)
            return self._naming_files(verdict, subject) if verdict.findings else verdict
        rows = sum(subject.rows.counts.get(day, 0) for day in subject.days)
        if not self.key or not rows:
            return Verdict.skip("no row was written" if self.key else "no key is declared")
        summary = f"no delivery has a NULL or ambiguous {', '.join(self.key)}"
        return Verdict(summary=summary, numbers=Numbers(0, high=0), passed_records=rows, failed_records=0)

    def fault_in(self, engine: Engine, delivery: Sql, columns: Sequence[str], path: str) -> Fault | None:
        """What is wrong with the keys of one delivery by itself. It is measured once, when the delivery is read."""
        nulls = where(delivery, null_key(self.key, self.nullable_key))
        if (rows := engine.row(sql("select count(*) from {r}", r=nulls))[0]) > 0:
            message = f"{path}: {phrases.count(rows, 'row has', 'rows have')} NULL in the key ({', '.join(self.key)})"
            if len(self.key) > 1:
                message += ". If that is a value like any other, list the column in `nullable_key`"
            return Fault(message, rows, engine.sample(nulls))
        identity = self.key
        if self.load == "merge":
            delivery = sql("(select distinct {c} from {r})", c=names(columns), r=delivery)
            identity += (self.latest_by,) if self.latest_by else ()
        keys = repeated(delivery, identity)
        found = engine.rows(
            sql("select {k}, count(*) over () from {r} order by {k} limit 3", k=names(self.key), r=keys)
        )
        if not found:
            return None
        clashing = with_keys(delivery, identity, keys)
        listed = phrases.some([phrases.segment(self.key, row[:-1]) for row in found], found[0][-1])
        problem = "more than one row"
        if self.load == "merge":
            problem = f"different rows with the same {self.latest_by}" if self.latest_by else "different rows"
        (rows,) = engine.row(sql("select count(*) from {r}", r=clashing))
        return Fault(f"{path}: {problem} for {listed}", rows, engine.sample(clashing))

    def _faulty(self, subject: Subject) -> list[Load]:
        return [load for load in subject.loads[-1 if self.load == "snapshot" else 0 :] if load.reading.key_fault]

    def _naming_files(self, verdict: Verdict, subject: Subject) -> Verdict:
        """Silver does not say where a row came from, so the repeated keys are looked up in bronze."""
        assert subject.delivered
        written = with_keys(subject.delivered(subject.rows.counts.keys()), self.key, subject.written())
        repeats = with_keys(written, self.key, repeated(written, self.key))
        found = {
            row[0] for row in subject.engine.rows(sql("select distinct {d} from {r}", d=name(DELIVERY), r=repeats))
        }
        if not (paths := [load.path for load in reversed(subject.loads) if load.content in found]):
            return verdict
        [finding] = verdict.findings
        message = f"{finding.message}. The rows are in {phrases.some(paths, separator=', ')}"
        return replace(verdict, findings=(replace(finding, message=message),), remedy=replace_or_reject(paths[0]))

    def _overlaps(self, subject: Subject) -> Verdict:
        """With no key, a file sent again under another name shows as two deliveries that share most of their rows."""
        if subject.delivered is None or not any(subject.rows.counts.get(day) for day in subject.days):
            return Verdict.skip("no row was written")
        loads = {load.content: load for load in subject.loads}
        on_day: dict[object, list[str]] = {}
        for load in subject.loads:
            for day in subject.days.intersection(load.reading.by_day):
                on_day.setdefault(day, []).append(load.content)
        rivals = {content for contents in on_day.values() if len(contents) > 1 for content in contents}
        days = {day for content in rivals for day in loads[content].reading.days} | {None}
        findings, later = [], ""
        query = (
            "with counted as (select {d} as d, hash({c}) as h, count(*) as n from {r} group by 1, 2)"
            " select a.d, b.d, sum(least(a.n, b.n)) from counted as a join counted as b on a.h = b.h and a.d < b.d"
            " group by 1, 2 order by 1, 2"
        )
        parts = {"d": name(DELIVERY), "c": names(subject.rows.columns)}
        for one, other, shared in subject.engine.rows(sql(query, r=subject.delivered(days), **parts)) if rivals else ():
            first, second = (load for load in subject.loads if load.content in (one, other))
            smaller = min(first.reading.rows, second.reading.rows)
            if shared * 2 > smaller:
                later = second.path
                findings.append(
                    block(f"{second.path} repeats {first.path}: {shared:,} of {smaller:,} rows are in both")
                )
        summary = "no key is declared; no delivery repeats another"
        return Verdict(
            tuple(findings), summary, numbers=Numbers(len(findings), high=0), remedy=replace_or_reject(later)
        )
