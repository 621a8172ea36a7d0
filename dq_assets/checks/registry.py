"""Every kind of check, found by being in `kinds/`."""

from functools import cache
from typing import Any

from dq_assets.checks.base import Check, Declared
from dq_assets.core.errors import suggest
from dq_assets.core.kinds import kinds_of
from dq_assets.core.results import CheckResult


@cache
def check_kinds() -> dict[str, type[Check]]:
    return kinds_of(Check, "dq_assets.checks.kinds")  # type: ignore[type-abstract]


def kind_of(result: CheckResult) -> type[Check]:
    """`Check` itself for a failure that no check found, such as a crashed run."""
    return check_kinds().get(result.kind, Check)


@cache
def declared_kinds() -> dict[str, type[Declared]]:
    """Those that can be written under `checks:`. The others are automatic."""
    return {kind: cls for kind, cls in check_kinds().items() if issubclass(cls, Declared)}


def declared_check(settings: Any) -> Declared:
    """The kind is whichever of the keys names one."""
    kinds = declared_kinds()
    if not isinstance(settings, dict):
        raise ValueError("a check is written as {name: ..., rule: ...}")
    named = [key for key in settings if key in kinds]
    if len(named) > 1:
        raise ValueError(f"one check cannot be both `{named[0]}` and `{named[1]}`")
    if not named:
        unknown = next((key for key in settings if key not in (*Declared.model_fields, "tolerate")), "")
        problem = f"`{unknown}` is not a kind of check." if unknown else "this check has no kind."
        raise ValueError(f"{problem} {suggest(unknown, kinds)}")
    return kinds[named[0]].model_validate(settings)
