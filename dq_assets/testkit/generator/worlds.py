"""Worlds to try: first each column through all its values, so that no plain bug is left to luck; then mixtures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from hypothesis import strategies

from dq_assets.core.names import DAY, TableName
from dq_assets.testkit.generator.domain import Domain
from dq_assets.testkit.generator.drawing import examples
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.rows import Row

MOST_ROWS = 5

Choice = TypeVar("Choice")
World = Mapping[TableName, Sequence[Row]]
"""The rows delivered to each source, in order. They may yet break a check."""


def sweeps(domains: Sequence[Domain], mentioned: Collection[str], hints: Hints) -> Iterator[World]:
    """Rows that differ in one column and agree in all others, which is what joins and tie-breaks trip on."""
    plain = {domain.table.name: domain.keyed_apart(domain.valid[:1] * 2) for domain in domains}
    yield plain
    for domain in domains:
        name, dated = domain.table.name, domain.table.source.event_time
        chosen = [c for c in domain.pools if c.lower() in mentioned or c == dated or c in domain.table.key]
        series = [domain.keyed_apart([*domain.valid[:1], *domain.plainest_with(c)], sparing=c) for c in chosen]
        if rest := [c for c in domain.pools if c not in chosen]:  # `select *` reads them without naming them.
            mixed = ({**row, **{c: domain.pools[c][n] for c in rest}} for row in domain.valid[:1] for n in (0, -1))
            series.append(domain.keyed_apart(mixed))
        # Then every column's second value at once: as versions of one key, and on a later day than the plain row.
        variants = [*domain.valid[:1], *(row for c in chosen if c != dated for row in domain.plainest_with(c)[1:2])]
        series.append(variants)
        for later in domain.plainest_with(dated)[1:2] if dated else ():
            moved = {column: value for column, value in later.items() if value != domain.valid[0][column]}
            series.append(domain.keyed_apart([*domain.valid[:1], *({**row, **moved} for row in variants)]))
        for rows in series:
            yield {**plain, name: rows}
            partners = {other.table.name: _partners(rows, domain, other, hints) for other in domains}
            yield {**plain, **{table: found for table, found in partners.items() if found}, name: rows}
        yield {**plain, name: []}


def _partners(rows: Sequence[Row], domain: Domain, other: Domain, hints: Hints) -> list[Row]:
    """Rows of another source that these rows would join to."""
    ours, theirs = domain.table.source.silver_columns, other.table.source.stored_columns
    links = {
        their: our
        for their in theirs
        for our in ours
        if ours[our] == theirs[their]
        and (our in domain.table.key or their in other.table.key)
        and (our.lower() in hints.kin(their) or our == DAY)
    }
    if not links or not other.valid:
        return []
    matches = {tuple(row.get(our) for our in links.values()): None for row in map(domain.rules.dated, rows)}
    found = [{**other.valid[0], **dict(zip(links, match, strict=True))} for match in matches if None not in match]
    return other.keyed_apart(found)


def mixtures(domains: Sequence[Domain], versioned: Collection[TableName], most: int, seed: int) -> list[World]:
    """The sources in `versioned` are read as bronze, where a key may come more than once."""
    each = {domain.table.name: _rows(domain, domain.table.name in versioned) for domain in domains}
    return list(examples(strategies.fixed_dictionaries(each), most, seed))


@strategies.composite
def _rows(draw: strategies.DrawFn, domain: Domain, versioned: bool) -> list[Row]:
    if not domain.valid:
        return []

    def one_of(choices: Sequence[Choice]) -> Choice:
        return choices[draw(strategies.integers(0, len(choices) - 1))]  # sampled_from would hash every row.

    rows: list[Row] = []
    for _ in range(one_of(range(MOST_ROWS, 0, -1))):
        # Most rows are an earlier one with a few changes, since two rows drawn apart seldom agree on enough.
        row = dict(one_of(one_of([rows, rows, domain.valid]) or domain.valid))
        for _ in range(one_of([1, 2, 3, 0])):
            column = one_of(list(domain.pools))
            row[column] = one_of(domain.pools[column])
        rows.append(row)
    return rows if versioned else domain.keyed_apart(rows)
