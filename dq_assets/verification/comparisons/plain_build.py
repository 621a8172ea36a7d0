"""A table that dq builds, against the rows of a plain build: no key index, no lookups and no building by day."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dq_assets.checks.row_checks import tagged
from dq_assets.core.days import Day
from dq_assets.core.names import FAILED_CHECKS, TableName
from dq_assets.core.results import Sample
from dq_assets.core.sql import Sql, day_in, name, names, sql, union, where
from dq_assets.relations.stage import conform
from dq_assets.state.verifications import Repair
from dq_assets.verification.comparisons.base import Comparison, T
from dq_assets.verification.findings import Difference
from dq_assets.verification.rows import Counts, Sides, describe
from dq_assets.verification.turns import Span

_QUARANTINED = "dq_quarantined"


class PlainBuild(Comparison[T]):
    against = "a plain build"

    @property
    def is_repeatable(self) -> bool:
        return True

    @abstractmethod
    def plain_rows(self, span: Span) -> Iterator[tuple[Span, Sql]]:
        """The span in one or more parts, each with a relation that has at least that part's rows."""

    def shortcut_to_blame(self, differing: Sides) -> TableName | None:
        """The table that loses its shortcuts for this difference."""
        return None

    def differences(self, span: Span) -> Iterator[Difference]:
        differing, sample, blamed = dict[Day, tuple[int, int]](), Sample(), None
        for part, rows in self.plain_rows(span):
            sides = self.sides(part, rows)
            if found := sides.differing_days():
                sides, found = self.confirm(part, sides, found)
            if found:
                differing |= found
                sample = sample or sides.sample(found)
                blamed = blamed or self.shortcut_to_blame(sides.on(found))
        if differing:
            yield Difference(
                f"version {self.served.number} differs from a plain build: {describe(differing)}",
                Repair(rebuild=True),
                days=frozenset(differing),
                sample=sample,
                distrusts=blamed,
            )

    def confirm(self, span: Span, sides: Sides, differing: Counts) -> tuple[Sides, Counts]:
        """What is left of a difference once any sound reason for it is allowed for."""
        return sides, differing

    def sides(self, span: Span, plain: Sql) -> Sides:
        """Rows in quarantine count too, and each row must be on the right side of it."""
        context, snapshot = self.build.served_context(), self.served.snapshots.rows
        columns, engine = snapshot.columns, self.run.engine
        expected = where(conform(plain, columns, columns), span.condition(day_in(snapshot.sliced_by)))
        days = span.among(context.counts_with_quarantined())
        checks = self.table.quarantines
        # Rows are sorted as they were only if all that the checks read is a stored version of another table.
        is_fixed = not any(check.reads_a_database() or self.table.name in check.tables() for check in checks)
        if not checks or not is_fixed or context.quarantined is None:
            return Sides(engine, context.with_quarantined(days), expected, columns, snapshot.sliced_by)

        def marked(rows: Sql, is_quarantined: object) -> Sql:
            query = "(select {c}, {q} as {n} from {r})"
            return sql(query, c=names(columns), q=is_quarantined, n=name(_QUARANTINED), r=rows)

        with_mark = columns | {_QUARANTINED: "BOOLEAN"}
        found = union([marked(context.rows.on(days), False), marked(context.quarantined.on(days), True)], with_mark)
        expected = marked(tagged(expected, checks, context), sql("{t} <> ''", t=name(FAILED_CHECKS)))
        return Sides(engine, found, expected, with_mark, snapshot.sliced_by)

    def rows_read(self) -> Mapping[Day, int]:
        return self.served.snapshots.rows.days


def only(sides: Sides, columns: list[str]) -> Sides:
    return replace(sides, columns={column: sides.columns[column] for column in columns})
