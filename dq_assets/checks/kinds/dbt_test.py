"""A test of a dbt project. dbt runs it, and this gives its result a place among the table's checks."""

from dq_assets.checks.base import Check, Verdict
from dq_assets.checks.context import CheckContext
from dq_assets.core import phrases
from dq_assets.core.errors import QueryError
from dq_assets.core.results import Finding, Numbers, Outcome


class DbtTest(Check):
    kind = "dbt_test"
    plain_failure = "One of the project's own tests fails"

    id: str

    def is_due(self, context: CheckContext) -> bool:
        return True

    def judge(self, context: CheckContext) -> Verdict:
        report = context.reported.get(self.id)
        if report is None or report.status == "skipped":
            return Verdict.skip("dbt has not run it")
        if report.status == "error":
            raise QueryError(report.message)
        numbers = Numbers(report.failures, high=0)
        if report.status == "pass":
            return Verdict(summary="it passes", numbers=numbers, failed_records=report.failures)
        message = f"the dbt test gives {phrases.count(report.failures or 0, 'failure')}"
        if self.id.startswith("unit_test."):
            message = "the model does not give the rows that its dbt unit test expects"
        outcome = Outcome.WARN if report.status == "warn" else Outcome.BLOCK
        finding = Finding(outcome, message, value=str(report.failures))
        return Verdict(
            (finding,), numbers=numbers, failed_records=report.failures, remedy="Correct the data, or the test"
        )
