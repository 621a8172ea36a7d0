"""Whether an open warning has grown enough, since its owner last heard of it, to be told again."""

from math import isfinite

from dq_assets.core import phrases
from dq_assets.core.incidents import Extent, Failure

TIMES_THE_ROWS = 10
TIMES_THE_SHARE = 2
POINTS = 0.1
"""A share must also grow by this much, or a rise from 0.1% to 0.2% would be news."""


def extent_of(failure: Failure) -> Extent:
    result, share, gap = failure.result, None, None
    if result.failed_records and result.passed_records is not None:
        share = result.failed_records / (result.failed_records + result.passed_records)
    numbers = result.overall or result.numbers
    value, expected = numbers.value, numbers.expected
    if value is not None and expected and isfinite(value / expected):
        gap = abs(value / expected - 1)
    return Extent(result.failed_records, share, gap, failure.causes)


def growth(told: Extent, now: Extent) -> str | None:
    """In a sentence, if it is news."""
    if told.share and now.share and _much_larger(told.share, now.share):
        return f"It has grown from {phrases.percent(told.share)} of the rows to {phrases.percent(now.share)}."
    if told.rows and now.rows and now.rows >= TIMES_THE_ROWS * told.rows:
        return f"It has grown from {phrases.count(told.rows, 'row')} to {now.rows:,}."
    if told.gap is not None and now.gap and _much_larger(told.gap, now.gap):
        return f"The gap has grown from {phrases.percent(told.gap)} to {phrases.percent(now.gap)}."
    if told.causes and not set(now.causes) <= set(told.causes):
        return "It has spread beyond where it was first found."
    return None


def all_told(before: Extent, now: Extent) -> Extent:
    """The worst of both, so that a warning which comes and goes in size is not news each time."""
    return Extent(
        max(before.rows or 0, now.rows or 0) or None,
        max(before.share or 0, now.share or 0) or None,
        max(before.gap or 0, now.gap or 0) or None,
        tuple(dict.fromkeys(before.causes + now.causes)),
    )


def _much_larger(before: float, now: float) -> bool:
    return now >= TIMES_THE_SHARE * before and now >= before + POINTS
