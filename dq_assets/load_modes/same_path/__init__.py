"""Follow what has come to each path, and see what each content takes over from the last."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from dq_assets.core import phrases
from dq_assets.core.days import Day
from dq_assets.core.deliveries import PULLED, Ambiguity, Load, Replacement
from dq_assets.load_modes.base import ActiveLoads, LoadHistory, LoadSettings
from dq_assets.load_modes.same_path.overlap import Overlap, measure
from dq_assets.load_modes.same_path.verdict import SamePath, by_name
from dq_assets.relations.parquet import ParquetRelation


def follow_paths(source: LoadSettings, history: LoadHistory) -> ActiveLoads:
    served = history.served
    known = {(one.old, one.new): one for one in served.replacements or () if one.inherited or not history.afresh}
    built_by_1_0 = served.replacements is None
    paths = _Paths(source, history.bronze, known, inherited=served.taken_in if built_by_1_0 else ())
    active = paths.active(history.loads)
    return replace(active, rebuild=built_by_1_0 and bool(active.replacements))


@dataclass
class _Paths:
    source: LoadSettings
    bronze: ParquetRelation
    known: dict[tuple[str, str], Replacement]
    """What was found earlier, which need not be measured again."""
    inherited: Collection[str]
    """The content that release 1.0 took in."""
    _found: dict[tuple[str, str], Replacement] = field(default_factory=dict)
    _ambiguities: dict[tuple[str, str], Ambiguity] = field(default_factory=dict)
    _corrected: set[str] = field(default_factory=set)
    _restated: dict[str, list[Replacement]] = field(default_factory=dict)

    def active(self, loads: Sequence[Load]) -> ActiveLoads:
        at_path: dict[str, list[Load]] = {}
        for load in loads:
            for path in load.paths or (load.path,):
                if not path.startswith(PULLED):
                    self._follow(path, at_path.setdefault(path, []), load)
        active = tuple(load for load in loads if load.content not in self._corrected)
        restated = (load for load in active if load.content in self._restated)
        replaced = {load.content: days for load in restated if (days := self._replaced_days(load))}
        if self.source.same_day == "replaces":
            replaced = _days_of_later_loads(active)
        ambiguities = tuple(
            ambiguity for pair, ambiguity in self._ambiguities.items() if self._corrected.isdisjoint(pair)
        )
        return ActiveLoads(active, replaced, tuple(self._found.values()), ambiguities)

    def _follow(self, path: str, earlier: list[Load], new: Load) -> None:
        last = True
        for position, old in reversed(list(enumerate(earlier))):
            if old.content in self._corrected:
                continue
            if not last and (self.source.traits.merges_keys or not self.source.event_time):
                break
            if not last and not self._has_a_day_of(old, new):
                continue
            before = (x for x in earlier[:position] if x.content not in self._corrected and x.stats.rows)
            if replacement := self._replacement(path, old, new, before):
                self._found[old.content, new.content] = replacement
                if replacement.whole:
                    self._corrected.add(old.content)
                    continue
                self._restated.setdefault(old.content, []).append(replacement)
            last = last and not old.stats.rows
        earlier.append(new)

    def _has_a_day_of(self, old: Load, new: Load) -> bool:
        shared = old.stats.days.keys() & new.stats.days.keys()
        return bool(shared and shared - self._replaced_days(old))

    def _replacement(self, path: str, old: Load, new: Load, before: Iterable[Load]) -> Replacement | None:
        pair, source = (old.content, new.content), self.source
        if source.same_path or by_name(path, old, new):
            return Replacement(*pair, whole=source.same_path != "adds")
        if pair in self.known and self.known[pair].inherited:
            return self.known[pair]
        if not old.stats.rows or not new.stats.rows or new.stats.key_fault:
            return Replacement(*pair)
        if pair in self.known:
            return self.known[pair]
        overlap = measure(source, self.bronze, old, new)
        if verdict := SamePath(old, new, overlap, source.traits.merges_keys, bool(source.key), list(before)).verdict():
            return verdict
        if source.same_day:
            return Replacement(*pair)
        if old.content in self.inherited and new.content in self.inherited:
            shared = old.stats.by_day.keys() & new.stats.by_day.keys() if source.traits.appends else ()
            return Replacement(*pair, days=tuple(sorted(shared, key=str)), inherited=True)
        self._ambiguities[pair] = _ambiguity(source, path, overlap)
        return None

    def _replaced_days(self, load: Load) -> set[Day]:
        standing = (one for one in self._restated.get(load.content, ()) if one.new not in self._corrected)
        return {day for replacement in standing for day in replacement.days}


def _days_of_later_loads(loads: Sequence[Load]) -> dict[str, set[Day]]:
    later, replaced = set[Day](), {}
    for load in reversed(loads):
        replaced[load.content] = later.intersection(load.stats.days)
        later.update(load.stats.days)
    return {content: days for content, days in replaced.items() if days}


def _ambiguity(source: LoadSettings, path: str, overlap: Overlap) -> Ambiguity:
    total = overlap.total
    message = (
        f"{path} has new content, which may be a correction or the next export: it has {total.both:,} of the"
        f" {phrases.count(total.old, 'record')} that were there, and {total.new - total.both:,} others"
    )
    remedy = "Say which in the source: `same_path: replaces` if the old rows no longer count, or `same_path: adds`"
    if source.traits.appends and source.event_time:
        remedy += ". If each export states its days in full, `same_day: replaces`"
    return Ambiguity(path, message, remedy)
