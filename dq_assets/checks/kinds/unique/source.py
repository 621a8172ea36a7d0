"""`unique` for a source, where what it means depends on how the source is loaded."""

from dataclasses import replace

from dq_assets.checks.base import LoadedAs, Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.schema import remedy_for, replace_or_reject
from dq_assets.checks.kinds.unique import Unique
from dq_assets.checks.kinds.unique.overlaps import overlaps
from dq_assets.core import phrases
from dq_assets.core.deliveries import PULLED, Load
from dq_assets.core.file_names import NAMESAKES, extends_name
from dq_assets.core.names import DELIVERY
from dq_assets.core.results import Numbers
from dq_assets.core.sql import name, sql, with_keys
from dq_assets.relations.keys import repeated


class SourceUnique(Unique):
    load: LoadedAs
    latest_by: str | None = None
    same_day: str | None = None

    def is_due(self, context: CheckContext) -> bool:
        return bool(context.days or context.source.ambiguities or self._faulty(context))

    def judge(self, context: CheckContext) -> Verdict:
        if faulty := self._faulty(context):
            faults = [load.stats.key_fault for load in faulty if load.stats.key_fault]
            failed = sum(fault.rows or 0 for fault in faults)
            return Verdict(
                tuple(block(fault.message, segment=load.path) for load, fault in zip(faulty, faults, strict=True)),
                numbers=Numbers(failed, high=0),
                passed_records=sum(load.stats.rows for load in faulty) - failed,
                failed_records=failed,
                sample=faults[0].sample,
                remedy=remedy_for(faulty[0]),
            )
        if ambiguities := context.source.ambiguities:
            findings = tuple(block(ambiguity.message, segment=ambiguity.path) for ambiguity in ambiguities)
            return Verdict(findings, numbers=Numbers(len(ambiguities), high=0), remedy=ambiguities[0].remedy)
        if self.load.appends and not self.key:
            return Verdict.skip("no key is declared, and `same_day` is") if self.same_day else overlaps(context)
        if self.load.appends or (self.load.whole_table and len(context.source.active_loads) > 1):
            verdict = super().judge(context)
            return self._naming_files(verdict, context) if verdict.findings else verdict
        rows = sum(context.rows.counts.get(day, 0) for day in context.days)
        if not self.key or not rows:
            return Verdict.skip("no row was written" if self.key else "no key is declared")
        summary = f"no delivery has a NULL or ambiguous {', '.join(self.key)}"
        return Verdict(summary=summary, numbers=Numbers(0, high=0), passed_records=rows, failed_records=0)

    def _faulty(self, context: CheckContext) -> list[Load]:
        loads = context.source.active_loads if self.load.whole_table else context.source.loads
        return [load for load in loads if load.stats.key_fault]

    def _naming_files(self, verdict: Verdict, context: CheckContext) -> Verdict:
        """Silver does not say where a row came from, so the repeated keys are looked up in bronze."""
        assert context.source.delivered
        written = with_keys(context.source.delivered(context.rows.counts.keys()), self.key, context.written())
        repeats = with_keys(written, self.key, repeated(written, self.key))
        found = {
            row[0] for row in context.engine.rows(sql("select distinct {d} from {r}", d=name(DELIVERY), r=repeats))
        }
        if not (paths := [load.path for load in reversed(context.source.loads) if load.content in found]):
            return verdict
        [finding] = verdict.findings
        message = f"{finding.message}. The rows are in {phrases.some(paths, separator=', ')}"
        remedy = replace_or_reject(paths[0])
        if self.load.appends and len(paths) > 1 and not paths[0].startswith(PULLED):
            remedy += ". If later files correct or repeat earlier ones, use `load: merge`"
            remedy += " or `same_day: replaces`" if context.day_column else ""
            remedy += f". {NAMESAKES}" if any(extends_name(paths[0], path) for path in paths) else ""
        return replace(verdict, findings=(replace(finding, message=message),), remedy=remedy)
