"""The column that says which rows have been written since the last pull."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import ceil, isnan
from typing import Any

from dq_assets.core.errors import BuildError
from dq_assets.core.quoting import shape
from dq_assets.state.deliveries import CursorValue

LOOKBACK = timedelta(hours=1)
"""The default. A transaction stamps its rows before it commits them, so they appear behind the mark."""
_DAY = timedelta(days=1)


@dataclass
class Cursor:
    column: str
    lookback: timedelta | None
    now: datetime
    """In the source's zone."""
    mark: CursorValue | None = None
    null_values: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._highest = self.position(value_of(self.mark)) if self.mark else float("-inf")
        self._instant, self._on_the_wall = self.now.timestamp(), self.position(self.now.replace(tzinfo=None))

    def index_in(self, headers: Sequence[str]) -> int:
        return [header.lower() for header in headers].index(self.column.lower())

    def since(self) -> CursorValue | None:
        """Where a pull that follows the mark begins."""
        if self.mark is None or self.mark.is_number:
            return self.mark
        lookback, value = LOOKBACK if self.lookback is None else self.lookback, value_of(self.mark)
        if self.mark.kind == "text":  # Whole days, since text does not compare as time does past the date.
            return CursorValue("text", str((datetime.fromisoformat(value) - lookback - _DAY).date()))
        return _mark(value - (lookback if self.mark.kind == "timestamp" else _DAY * ceil(lookback / _DAY)))

    def see(self, value: Any) -> float | None:
        """A row's position. The mark follows it, but not into the future, or one row dated 2099 would end all pulls."""
        if value is None or value in ("infinity", "-infinity") or self._stands_for_null(value):
            return None
        if self._highest < (position := self.position(value)) <= self.present(value):
            if self.lookback is not None and not isinstance(value, date | str):
                raise BuildError(f"the cursor `{self.column}` is a number, and `lookback` is for dates and timestamps")
            self._highest, self.mark = position, _mark(value)
        return None if isnan(position) else position

    def _stands_for_null(self, value: Any) -> bool:
        return bool(self.null_values) and str(value).strip() in self.null_values

    def present(self, like: Any) -> float:
        """The position past which values like this one are in the future."""
        if not isinstance(like, date | str):
            return float("inf")
        return self._instant if getattr(like, "tzinfo", None) else self._on_the_wall

    def position(self, value: Any) -> float:
        """Rises as the value does."""
        try:
            if isinstance(value, str):
                value = datetime.fromisoformat(value).replace(tzinfo=None)
            if isinstance(value, datetime):
                return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
            return datetime.combine(value, time(), UTC).timestamp() if isinstance(value, date) else float(value)
        except (TypeError, ValueError):
            problem = (
                f'the cursor `{self.column}` holds "{shape(str(value)[:80])}", which is no number, date or timestamp'
            )
            raise BuildError(problem) from None


def value_of(mark: CursorValue) -> Any:
    readers = {"integer": int, "decimal": Decimal, "date": date.fromisoformat, "timestamp": datetime.fromisoformat}
    return readers.get(mark.kind, str)(mark.text)  # type: ignore[operator]


def _mark(value: object) -> CursorValue:
    match value:
        case datetime():
            return CursorValue("timestamp", value.isoformat())
        case date():
            return CursorValue("date", value.isoformat())
        case str():
            return CursorValue("text", value)
    return CursorValue("integer" if isinstance(value, int) else "decimal", str(value))
