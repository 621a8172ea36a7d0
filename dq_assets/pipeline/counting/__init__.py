"""Which of a source's deliveries count, and for which days. Bronze keeps them all; silver is built from these."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dq_assets.checks.context import Ambiguity
from dq_assets.core.deliveries import Load, Replacement
from dq_assets.storage.snapshot import Day


@dataclass(frozen=True)
class ActiveLoads:
    loads: tuple[Load, ...]
    """In the order they rank."""
    replaced_days: Mapping[str, set[Day]] = field(default_factory=dict)
    """For some of those, the days on which a later one counts instead."""
    replacements: tuple[Replacement, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()
    left_out: Load | None = None
