"""From a source's deliveries to the steps of its history. Bytes that came twice are loaded once, but are two steps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

from dq_assets.core.calendar import Calendar
from dq_assets.core.deliveries import Delivery, Hold, Load, Replacement, Step
from dq_assets.core.file_names import day_in_name, extends_name, time_in_name
from dq_assets.ingest.delivery_order import sortable
from dq_assets.project.source import SourceSettings

_DAWN = (datetime.min.replace(tzinfo=UTC), 0)
AT_ONCE = timedelta(minutes=30)
"""Files that end in _01, _02 and so on, and land within this, are a day's parts and not its hours."""


@dataclass(frozen=True)
class _Sighting:
    id: int
    path: str
    content: str
    at: datetime
    """The moment in its name or, with none, when it landed."""
    dated: bool
    landed: datetime


@dataclass(frozen=True)
class _Snapshot:
    at: datetime
    parts: tuple[_Sighting, ...]

    @property
    def newest(self) -> int:
        return max(part.id for part in self.parts)

    @property
    def step(self) -> Step:
        return Step(self.at, tuple(sorted({part.content for part in self.parts})))


@dataclass(frozen=True)
class DeliveryTimeline:
    source: SourceSettings
    calendar: Calendar
    deliveries: Sequence[Delivery]
    taken_in: Mapping[str, int]
    """Each content that counts, with the id of the last delivery of it that does."""
    loads: Sequence[Load]
    holds: Sequence[Hold] = ()
    order: Sequence[str] = ()
    """That of the contents in silver, where an old file keeps its place."""

    def of_snapshots(self, served: Sequence[str]) -> tuple[Step, ...]:
        """In order of time, one for each moment. The last is made of the `served` contents, which silver chose."""
        by_moment = {one.at: one.step for one in self._snapshots if not self._was_blocked(one)}
        steps, contents = list(by_moment.values()), tuple(sorted(set(served)))
        if contents and (not steps or steps[-1].contents != contents):
            own = (sighting.at for sighting in self._sightings if sighting.content in contents)
            at = max([*own, *by_moment], default=_DAWN[0])
            steps = [*(step for step in steps if step.at < at), Step(at, contents)]
        return tuple(steps)

    def newest_snapshot(self) -> list[int]:
        """The ids of its deliveries."""
        return [part.id for snapshot in self._snapshots[-1:] for part in snapshot.parts]

    def of_merge(self, replacements: Sequence[Replacement]) -> tuple[Step, ...]:
        """In the order they rank."""
        replaced_by = {one.old: one.new for one in replacements if one.whole}
        overtaken = {delivery: hold.overtaken_by for hold in self.holds for delivery in hold.deliveries}
        steps, later = [], list[_Sighting]()
        next_at_path: dict[str, _Sighting] = {}
        sightings = self._in_order(self.order)
        begins = {sighting.content: sighting.at for sighting in reversed(sightings)}
        lapses: dict[str, dict[date, datetime]] = {}
        for one in (one for one in replacements if one.new in begins):
            for day in filter(None, one.days):
                if one.new not in replaced_by:
                    lapses.setdefault(one.old, {}).setdefault(day, begins[one.new])
        ends_on_arrival = self.source.deleted_when and self.source.latest_by
        for sighting in reversed(sightings):
            successor = next_at_path.get(sighting.path)
            if sighting.content in replaced_by:
                wanted = replaced_by[sighting.content]
                successor = successor or next((one for one in reversed(later) if one.content == wanted), sighting)
            elif not self._may_have_been_corrected(sighting):
                successor = None
            overtaken_by = overtaken.get(sighting.id)
            if not successor or (successor.at > sighting.at and not _among(successor.id, overtaken_by)):
                expires = successor.at if successor else None
                step = Step(sighting.at, (sighting.content,), sighting.id, expires, overtaken_by)
                days = tuple(sorted(lapses.get(sighting.content, {}).items()))
                steps.append(replace(step, lapses=days, landed=sighting.landed if ends_on_arrival else None))
            next_at_path[sighting.path] = sighting
            later.append(sighting)
        return tuple(reversed(steps))

    def _in_order(self, order: Sequence[str]) -> list[_Sighting]:
        """Silver ranks each content's last delivery. An earlier one goes before whatever is of a later time."""
        if not order:
            return self._sightings
        place = {content: n for n, content in enumerate(order)}
        ranked = [one for one in self._sightings if one.id == self.taken_in[one.content]]

        def key(sighting: _Sighting) -> tuple[int, bool, datetime]:
            if sighting.id == self.taken_in[sighting.content]:
                return place[sighting.content], True, sighting.at
            later = (place[one.content] for one in ranked if (one.at, one.id) > (sighting.at, sighting.id))
            return min(place[sighting.content], min(later, default=len(order))), False, sighting.at

        return sorted(self._sightings, key=key)

    def _may_have_been_corrected(self, sighting: _Sighting) -> bool:
        """Silver knows only the last delivery of each content, so it says nothing of what followed an earlier one."""
        replaces = self.source.same_path == "replaces" or (sighting.dated and not self.source.same_path)
        return replaces and sighting.id != self.taken_in[sighting.content]

    @cached_property
    def _sightings(self) -> list[_Sighting]:
        """In the order that `rank_loads` gives, and no further than silver has gone."""
        at_path: dict[str, Delivery] = {}
        order: dict[int, tuple[datetime, int, str, int]] = {}
        changes = []
        for delivery in (d for d in self.deliveries if d.content in self.taken_in and not d.dismissed):
            before = at_path.get(delivery.path)
            if before and before.content == delivery.content and delivery.id != self.taken_in[delivery.content]:
                continue
            when = max((delivery.landed, delivery.modified_ns), order[before.id][:2] if before else _DAWN)
            order[delivery.id], at_path[delivery.path] = (*when, sortable(delivery.path), delivery.id), delivery
            changes.append(delivery)
        counted = (d for d in changes if order[d.id] <= order.get(self.taken_in[d.content], order[d.id]))
        sightings = [self._sighting(d, order[d.id][0]) for d in sorted(counted, key=lambda d: order[d.id])]
        days: dict[datetime, list[_Sighting]] = {}
        for sighting in (one for one in sightings if one.dated):
            days.setdefault(sighting.at, []).append(sighting)
        timed = {one.id: one for day in days.values() if len(day) > 1 for one in self._within_a_day(day)}
        return [timed.get(one.id, one) for one in sightings]

    @property
    def _parts(self) -> int:
        return self.source.arrives.files if self.source.arrives else 1

    def _within_a_day(self, sightings: Sequence[_Sighting]) -> Iterator[_Sighting]:
        """A day's first delivery holds from its start, and each later one from the time in its name."""
        times = sorted({named for one in sightings if (named := time_in_name(one.path))})
        landed = [one.landed for one in sightings]
        are_numbered = all(named == time(n % 24) for n, named in enumerate(times, 1))
        if not times or (are_numbered and max(landed) - min(landed) < AT_ONCE):
            return
        midnight = sightings[0].at
        day, moments, files = self.calendar.day_of(midnight), dict[time, datetime](), 0
        names = Counter(time_in_name(path) for path in {one.path for one in sightings})
        at = midnight
        for named in times:
            if files >= self._parts:  # The parts of one delivery may be named a little apart.
                at, files = datetime.combine(day, named, self.calendar.zone).astimezone(UTC), 0
            moments[named], files = at, files + names[named]
        for one in sightings:
            yield replace(one, at=moments[time_in_name(one.path) or times[-1]])

    def _late_ones_in_place(self, sightings: Sequence[_Sighting]) -> list[_Sighting]:
        """For names with no date to go by. One that silver ranks before an earlier one goes between its neighbours."""
        place = {content: n for n, content in enumerate(self.order)}
        placed, highest, late = list[_Sighting](), -1, set[int]()

        def place_of(sighting: _Sighting) -> int:
            return place.get(sighting.content, -1) if sighting.id == self.taken_in[sighting.content] else -1

        for one in sightings:
            if not 0 <= place_of(one) < highest:
                placed.append(one)
                highest = max(highest, place_of(one))
            elif all(other.content != one.content for other in placed):  # A stale copy changes nothing.
                n = next(n for n, other in enumerate(placed) if place_of(other) > place_of(one))
                before = placed[max(n - self._parts, 0) : n]
                is_a_part = self._parts > 1 and sum(other.id in late for other in before) % self._parts > 0
                if is_a_part or any(other.path == one.path or extends_name(one.path, other.path) for other in before):
                    at = before[-1].at
                else:
                    at = placed[n].at - ((placed[n].at - before[-1].at) / 2 if before else timedelta(days=1))
                placed.insert(n, replace(one, at=at))
                late.add(one.id)
        return placed

    def _sighting(self, delivery: Delivery, landed: datetime) -> _Sighting:
        day = None if delivery.pulled else day_in_name(delivery.path)
        if day and day > self.calendar.day_of(delivery.seen):  # A number that only looks like a date.
            day = None
        at = self.calendar.start_of(day) if day else landed
        return _Sighting(delivery.id, delivery.path, delivery.content, at, dated=day is not None, landed=landed)

    @cached_property
    def _snapshots(self) -> list[_Snapshot]:
        """Every whole one that has sound keys, in order of time. A correction follows what it corrects."""
        faulty = {load.content for load in self.loads if load.stats.key_fault or load.stats.schema_fault}
        sound = [sighting for sighting in self._sightings if sighting.content not in faulty]
        parts, dated = self._parts, [s for s in sound if s.dated]
        undated = self._late_ones_in_place([s for s in sound if not s.dated])
        return sorted(
            [*_by_name(dated, parts), *_by_time(undated, parts, self.source.load_mode.source.together)],
            key=lambda snapshot: snapshot.at,
        )

    def _was_blocked(self, snapshot: _Snapshot) -> bool:
        """It held silver, and another had taken its place by the time that silver passed."""
        return any(
            _among(other.newest, hold.overtaken_by) and other.at >= snapshot.at
            for hold in self.holds
            if snapshot.newest in hold.deliveries
            for other in self._snapshots
        )


def _among(delivery: int, ids: tuple[int, int] | None) -> bool:
    return ids is not None and ids[0] <= delivery <= ids[1]


def _by_name(sightings: Sequence[_Sighting], parts: int) -> Iterator[_Snapshot]:
    """A part that comes again under a longer name takes that part's place. A mere copy changes nothing."""
    days: dict[datetime, dict[str, _Sighting]] = {}
    first_at: dict[tuple[datetime, str], str] = {}
    for sighting in sorted(sightings, key=lambda one: time_in_name(one.path) or time.max):
        files, name = days.setdefault(sighting.at, {}), sighting.path
        first = first_at.setdefault((sighting.at, sighting.content), name)
        if len(files) >= parts and name not in files:
            if extends_name(name, first):
                continue
            name = next((known for known in files if extends_name(name, known)), name)
        files.pop(name, None)
        files[name] = sighting
        if len(files) >= parts:
            yield _Snapshot(sighting.at, tuple(files.values())[-parts:])


def _by_time(sightings: Sequence[_Sighting], parts: int, together: timedelta) -> Iterator[_Snapshot]:
    """Parts that land together are one snapshot. Where names are used again, a part that has not changed stays."""
    names_recur = len({sighting.path for sighting in sightings}) <= parts
    files: list[_Sighting] = []
    for sighting, following in zip(sightings, [*sightings[1:], None], strict=False):
        files = _with(files, sighting)[-parts:]
        if parts > 1 and following and following.at - sighting.at <= together:
            continue
        if len(files) == parts:
            yield _Snapshot(sighting.at, tuple(files))
        files = files if names_recur else []


def _with(files: Sequence[_Sighting], new: _Sighting) -> list[_Sighting]:
    return [*(file for file in files if file.path != new.path), new]
