"""The deliveries behind a table, each of which may be rejected."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from dq_assets.core.deliveries import Delivery
from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.bronze import standing_deliveries
from dq_assets.state.store import State


@dataclass(frozen=True)
class DeliveryView:
    delivery: Delivery
    rejected: bool


def newest_deliveries(
    tables: Iterable[TableName], state: State, most: int, paths: Collection[str] | None = None
) -> list[DeliveryView]:
    """To the sources among these tables. Content that came to one path more than once is listed once."""
    found = {}
    for table in (table for table in tables if table.traits.has_deliveries):
        deliveries = state.deliveries.of(table.name)
        standing = set(standing_deliveries(deliveries, state.decisions.about(table)))
        for delivery in deliveries:
            if not delivery.dismissed and (paths is None or delivery.path in paths):
                found[delivery.path, delivery.content] = DeliveryView(delivery, delivery not in standing)
    return sorted(found.values(), key=lambda view: (view.delivery.landed, view.delivery.id), reverse=True)[:most]
