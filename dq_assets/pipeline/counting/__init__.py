"""Which of a source's deliveries count, and for which days. Bronze keeps them all; silver is built from these."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dq_assets.checks.subject import Doubt
from dq_assets.core.deliveries import Load, Succession
from dq_assets.storage.snapshot import Day


@dataclass(frozen=True)
class Counting:
    loads: tuple[Load, ...]
    """In the order they rank."""
    replaced_days: Mapping[str, set[Day]] = field(default_factory=dict)
    """For some of those, the days on which a later one counts instead."""
    successions: tuple[Succession, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    left_out: Load | None = None
