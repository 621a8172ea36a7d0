"""A column of a table in a database."""

from dataclasses import dataclass

from dq_assets.engines.types import TIMESTAMP

OTHER = "OTHER"
"""JSON, an array or the like. Only whether it is NULL is measured."""


@dataclass(frozen=True)
class DatabaseColumn:
    type: str
    """The nearest in DuckDB's spelling."""
    declared: str
    """As its database spells it."""
    zoned: bool = False
    """For a time: it is an instant, and not what some clock read."""

    @property
    def is_time(self) -> bool:
        return self.type in ("DATE", TIMESTAMP)

    def holds_all_of(self, before: "DatabaseColumn") -> bool:
        """Whether a change from that type leaves what readers get as it was, as a wider one does."""
        if self.type.startswith("DECIMAL") and before.type.startswith("DECIMAL"):
            return _scale(self.type) >= _scale(before.type)
        return (self.type, self.zoned) == (before.type, before.zoned) and (
            self.type != OTHER or self.declared == before.declared
        )


def _scale(decimal: str) -> int:
    return int(decimal.removesuffix(")").rpartition(",")[2])
