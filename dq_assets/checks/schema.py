"""Bronze: every contract column is there, and every value fits its type exactly."""

import shlex

from dq_assets.checks.base import Check, Verdict, block
from dq_assets.checks.subject import Subject
from dq_assets.core import phrases
from dq_assets.core.deliveries import PULLED
from dq_assets.core.results import Finding, Numbers, Outcome

DECLARE_IT = "Add it to the source's `columns` with `optional: true`, or have the sender drop it"
LEAVE_IT_OUT = "Have the file sent without that row, or name its label in the source's `deleted_when` or in a `rule`"


def replace_or_reject(path: str) -> str:
    mend = "Mend it in the database" if path.startswith(PULLED) else "Replace the file"
    return f'{mend}, or: dq reject {shlex.quote(path)} --reason "..."'


class Schema(Check):
    """Its measuring is done as each delivery is read; `Subject.loads` are those read in this run."""

    kind = "schema"
    releasable = False

    name: str = "schema"

    def is_due(self, subject: Subject) -> bool:
        return bool(subject.loads)

    def judge(self, subject: Subject) -> Verdict:
        faults = [(load.path, load.reading.schema_fault) for load in subject.loads if load.reading.schema_fault]
        findings = [block(fault.message, segment=path) for path, fault in faults]
        first_seen_in = {c: load.path for load in reversed(subject.loads) for c in load.reading.new_columns}
        findings += [
            Finding(Outcome.WARN, f"{path}: column `{column}` is not in the contract, and was left out", segment=column)
            for column, path in sorted(first_seen_in.items())
        ]
        with_totals = [load for load in subject.loads if load.reading.totals_row]
        findings += [
            Finding(Outcome.WARN, f"{load.path}: {load.reading.totals_row}. It was loaded, so sums count twice")
            for load in with_totals
        ]
        advice = LEAVE_IT_OUT if with_totals else DECLARE_IT
        rows = sum(load.reading.rows for load in subject.loads)
        failed = sum(fault.rows or 0 for _, fault in faults)
        return Verdict(
            tuple(findings),
            f"{phrases.count(len(subject.loads), 'file')}, {phrases.count(rows, 'row')}: all fit the contract",
            numbers=Numbers(len(faults), high=0),
            passed_records=rows,
            failed_records=failed if failed or not faults else None,
            sample=faults[0][1].sample if faults else (),
            remedy=replace_or_reject(faults[0][0]) if faults else advice,
        )
