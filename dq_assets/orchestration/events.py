"""Say in Dagster's events what became of a table."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import dagster as dg

from dq_assets.app.queries.served import Served
from dq_assets.core.results import CheckResult, Outcome, Sample, Status, TableResult
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.specs import column_schema
from dq_assets.project.project import Project

DATA_VERSION = "dagster/data_version"

Event = (
    dg.MaterializeResult[Any]
    | dg.AssetCheckResult
    | dg.AssetMaterialization
    | dg.AssetObservation
    | dg.AssetCheckEvaluation
)


@dataclass(frozen=True)
class Reporter:
    """What the step was asked for is given as its results, and anything else as plain events."""

    naming: Naming
    project: Project
    served: Served
    assets: frozenset[dg.AssetKey] = frozenset()
    checks: frozenset[dg.AssetCheckKey] = frozenset()

    def events(self, result: TableResult) -> Iterator[Event]:
        """The table's own event comes first, so that its checks attach to the version that they judged."""
        key, metadata = self.naming.table(result.table), _about(result)
        if result.status.ok or result.corrected:
            served = metadata | self._served(result)
            if result.status.ok and key in self.assets:
                yield dg.MaterializeResult(
                    asset_key=key, metadata=served, data_version=dg.DataVersion(str(result.version))
                )
            elif result.status is Status.PUBLISHED or result.corrected:
                yield dg.AssetMaterialization(key, metadata=served, tags={DATA_VERSION: str(result.version)})
        if not result.status.ok:
            yield dg.AssetObservation(key, f"{result.table} is {result.status}.", metadata)
        for check, remark in self._checks(result, with_earlier=result.status is Status.UNCHANGED).values():
            if check.outcome is not Outcome.SKIP:
                yield self._check(key, check, remark)

    def remaining_checks(self, result: TableResult) -> Iterator[Event]:
        """For a run that is about to fail: Dagster would show each check with no result as red as the one at fault."""
        given = self._checks(result, with_earlier=result.status is Status.UNCHANGED)
        for name, (check, remark) in self._checks(result, with_earlier=True).items():
            if check.outcome is Outcome.SKIP or name not in given:
                remark = "Not judged: " if check.outcome is Outcome.SKIP else remark
                yield self._check(self.naming.table(result.table), check, remark)

    def _checks(self, result: TableResult, with_earlier: bool) -> dict[str, tuple[CheckResult, str]]:
        """With what to say before each one's message. Those that did not run can repeat what they found last."""
        checks: dict[str, tuple[CheckResult, str]] = {}
        if with_earlier:
            for day, check in self.served.last_checks(result.table, result.version):
                checks[check.check] = check, f"Version {result.version}, still served, as judged for {day}: "
        checks |= {check.check: (check, "" if result.status.ok else "Not published: ") for check in result.checks}
        return {c.name: checks[c.name] for c in self.project.tables[result.table].checks if c.name in checks}

    def _served(self, result: TableResult) -> dict[str, Any]:
        table, columns = self.project.tables[result.table], self.served.columns(result.table)
        return {
            "days_written": result.days_written,
            "dagster/row_count": result.rows,
            "dagster/column_schema": column_schema(table, columns),
            "dagster/uri": self.project.warehouse.locate(result.table),
        }

    def _check(self, key: dg.AssetKey, check: CheckResult, remark: str) -> Event:
        kind = dg.AssetCheckResult if dg.AssetCheckKey(key, check.check) in self.checks else dg.AssetCheckEvaluation
        event: Event = kind(
            asset_key=key,
            check_name=check.check,
            passed=check.outcome in (Outcome.PASS, Outcome.NOTE),
            severity=dg.AssetCheckSeverity.ERROR if check.blocks else dg.AssetCheckSeverity.WARN,
            description=f"{remark}{check.message}",
            metadata=_found(check),
        )
        return event


def _about(result: TableResult) -> dict[str, Any]:
    skipped = "; ".join(f"{c.check}: {c.message}" for c in result.checks if c.outcome is Outcome.SKIP)
    return _given(
        {
            "status": result.status.value,
            "message": result.message,
            "version": result.version,
            "through": result.through and result.through.isoformat(),
            "suspect": result.suspect or None,
            "skipped_checks": skipped,
        }
    )


def _found(check: CheckResult) -> dict[str, Any]:
    return _given(
        {
            "outcome": check.outcome.value,
            "message": check.message,
            "to_clear": check.remedy if check.blocks else None,
            "sample": _table(check.sample) if check.sample else None,
            **{name: float(number) for name, number in asdict(check.numbers).items() if number is not None},
            "passed_records": check.passed_records,
            "failed_records": check.failed_records,
        }
    )


def _table(sample: Sample) -> dg.TableMetadataValue:
    columns = list(dict.fromkeys(column for row in sample for column in row))
    return dg.MetadataValue.table(
        [dg.TableRecord({column: row.get(column) for column in columns}) for row in sample],
        dg.TableSchema([dg.TableColumn(column) for column in columns]),
    )


def _given(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if value is not None and value != ""}
