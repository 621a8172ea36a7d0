"""A table at one moment: its columns and its files.

Rows are replaced a slice at a time. A slice is a day or, in bronze, a delivery; a table without days is one slice.
A file holds whole slices or parts of them, so small days can share a file and no folder is partitioned.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from dq_assets.core.days import Day, parse_day
from dq_assets.core.names import DELIVERY


@dataclass(frozen=True)
class DataFile:
    name: str
    size: int
    slices: dict[str, int]
    """How many rows it holds of each."""

    @property
    def rows(self) -> int:
        return sum(self.slices.values())


@dataclass(frozen=True)
class Snapshot:
    columns: dict[str, str] = field(default_factory=dict)
    sliced_by: str | None = None
    files: tuple[DataFile, ...] = ()

    @cached_property
    def slices(self) -> dict[str, int]:
        total: dict[str, int] = {}
        for file in self.files:
            split = {slice_: total[slice_] + file.slices[slice_] for slice_ in total.keys() & file.slices.keys()}
            total |= file.slices
            total |= split
        return total

    @property
    def is_by_day(self) -> bool:
        return self.sliced_by not in (None, DELIVERY)

    @cached_property
    def days(self) -> dict[Day, int]:
        """`slices`, where those are days."""
        return dict(zip(map(parse_day, self.slices), self.slices.values(), strict=True))

    @property
    def rows(self) -> int:
        return sum(self.slices.values())

    def holding(self, slices: Collection[str]) -> list[DataFile]:
        return [file for file in self.files if not file.slices.keys().isdisjoint(slices)]

    def with_files(self, files: Iterable[DataFile]) -> "Snapshot":
        return Snapshot(self.columns, self.sliced_by, tuple(files))

    def same_shape(self, other: "Snapshot") -> bool:
        return list(self.columns.items()) == list(other.columns.items()) and self.sliced_by == other.sliced_by
