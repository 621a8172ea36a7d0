"""From a source's deliveries to the content that counts, in the order that it ranks."""

from collections.abc import Mapping, Sequence
from datetime import date

from dq_assets.core.deadlines import Arrival
from dq_assets.core.deliveries import Delivery, Load, Reading


def first_deliveries(deliveries: Sequence[Delivery]) -> dict[str, Delivery]:
    """For each content, the delivery that first brought it."""
    return {delivery.content: delivery for delivery in reversed(deliveries)}


def rank(deliveries: Sequence[Delivery], readings: Mapping[str, Reading]) -> tuple[Load, ...]:
    """Bytes seen before take the later place, unless they are unchanged at their own path."""
    at_path: dict[str, str] = {}
    placed: dict[str, list[Delivery]] = {}
    for delivery in deliveries:
        if at_path.get(delivery.path) != delivery.content:
            placed.setdefault(delivery.content, []).append(delivery)
        at_path[delivery.path] = delivery.content
    loads = []
    for last, sightings in sorted(((max(s, key=_order), s) for s in placed.values()), key=lambda pair: _order(pair[0])):
        paths = tuple(dict.fromkeys(delivery.path for delivery in sightings))
        others = paths if len(paths) > 1 else ()
        loads.append(Load(last.content, paths[0], last.id, last.landed, readings[last.content], others))
    return tuple(loads)


def arrivals(deliveries: Sequence[Delivery], readings: Mapping[str, Reading]) -> tuple[Arrival, ...]:
    """Every delivery is one, whether or not its bytes are new."""
    return tuple(Arrival(d.landed, readings[d.content].days.keys(), d.content, d.path) for d in deliveries)


def replaced_days(loads: Sequence[Load]) -> dict[str, set[date | None]]:
    """For `append`: the days of each load that later content at its path has taken over, undated rows included."""
    later: dict[str, set[date | None]] = {}
    replaced = {}
    for load in reversed(loads):
        paths = load.paths or (load.path,)
        own = set(load.reading.by_day)
        if taken := {day for day in own if any(day in later.get(path, ()) for path in paths)}:
            replaced[load.content] = taken
        for path in paths:
            later.setdefault(path, set()).update(own | {None} if own else ())
    return replaced


def _order(delivery: Delivery) -> tuple[object, ...]:
    return delivery.landed, delivery.modified_ns, delivery.path, delivery.id
