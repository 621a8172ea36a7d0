"""Make a failing world as small and as plain as it can be while it still fails."""

from collections.abc import Callable, Iterator, Mapping

from dq_assets.core.names import TableName
from dq_assets.testkit.generator.domain import Domain
from dq_assets.testkit.generator.worlds import World

MOST_TRIES = 150


def shrink(world: World, domains: Mapping[TableName, Domain], failing: Callable[[World], World | None]) -> World:
    """`failing` gives what the checks leave of a world, if the property still fails on that."""
    tried: set[str] = set()
    while len(tried) < MOST_TRIES:
        for simpler in _simpler(world, domains):
            if repr(simpler) not in tried and len(tried) < MOST_TRIES:
                tried.add(repr(simpler))
                if (found := failing(simpler)) is not None:
                    world = found
                    break
        else:
            break
    return world


def _simpler(world: World, domains: Mapping[TableName, Domain]) -> Iterator[World]:
    for source, rows in world.items():
        size = len(rows)
        while size:
            for start in reversed(range(0, len(rows), size)):
                yield {**world, source: [*rows[:start], *rows[start + size :]]}
            size //= 2
    for source, rows in world.items():
        for n, row in enumerate(rows):
            for column, pool in domains[source].pools.items():
                plainer = pool[: pool.index(row[column])] if row[column] in pool else pool
                for value in plainer[:2]:
                    yield {**world, source: [*rows[:n], {**row, column: value}, *rows[n + 1 :]]}
