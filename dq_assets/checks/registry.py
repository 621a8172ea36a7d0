"""Every kind of check, found by being in `kinds/`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from dq_assets.checks.base import Check, Declared
from dq_assets.core.decisions import Decision, closed_by
from dq_assets.core.errors import suggest
from dq_assets.core.kinds import kind_named, kinds_of
from dq_assets.core.results import CheckResult

PACKAGE = "dq_assets.checks.kinds"


@cache
def check_kind(kind: str) -> type[Check] | None:
    return kind_named(kind, Check, PACKAGE)  # type: ignore[type-abstract]


def kind_of(result: CheckResult) -> type[Check]:
    """`Check` itself for a failure that no check found, such as a crashed run."""
    return check_kind(result.kind) or Check


def declared_kinds() -> dict[str, type[Declared]]:
    """Those that can be written under `checks:`. The others are automatic."""
    return kinds_of(Declared, PACKAGE)  # type: ignore[type-abstract]


def is_reserved(name: str) -> bool:
    """True if an automatic check has this name, so that no declared one may."""
    kind = check_kind(name)
    return kind is not None and kind.reserves_its_name and not issubclass(kind, Declared)


def declared_check(settings: Any) -> Declared:
    """The kind is whichever of the keys names one."""
    if not isinstance(settings, dict):
        raise ValueError("a check is written as {name: ..., rule: ...}")
    kinds = {key: kind for key in settings if (kind := check_kind(key)) and issubclass(kind, Declared)}
    named = list(kinds)
    if len(named) > 1:
        raise ValueError(f"one check cannot be both `{named[0]}` and `{named[1]}`")
    if not named:
        unknown = next((key for key in settings if key not in (*Declared.model_fields, "tolerate")), "")
        problem = f"`{unknown}` is not a kind of check." if unknown else "this check has no kind."
        raise ValueError(f"{problem} {suggest(unknown, declared_kinds())}")
    return kinds[named[0]].model_validate(settings)


def with_closing(checks: Sequence[Check], decisions: Sequence[Decision]) -> list[Check]:
    """A table's checks and, if it has been closed, the one that guards its closed days."""
    if not (closed := closed_by(decisions)) or not closed.through:
        return list(checks)
    from dq_assets.checks.kinds.closed import Closed

    called = "closed days" if any(check.name == Closed.kind for check in checks) else Closed.kind
    return [*checks, Closed(name=called, column=closed.column, through=closed.through)]
