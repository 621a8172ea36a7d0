"""A table at one moment: its columns and its files.

Rows are replaced a slice at a time. A slice is a day or, in bronze, a delivery; a table without days is one slice.
A file holds whole slices or parts of them, so small days can share a file and no folder is partitioned.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property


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
            for slice_, rows in file.slices.items():
                total[slice_] = total.get(slice_, 0) + rows
        return total

    @property
    def rows(self) -> int:
        return sum(self.slices.values())

    def holding(self, slices: Collection[str]) -> list[DataFile]:
        return [file for file in self.files if not file.slices.keys().isdisjoint(slices)]

    def with_files(self, files: Iterable[DataFile]) -> "Snapshot":
        return Snapshot(self.columns, self.sliced_by, tuple(files))

    def same_shape(self, other: "Snapshot") -> bool:
        return list(self.columns.items()) == list(other.columns.items()) and self.sliced_by == other.sliced_by
