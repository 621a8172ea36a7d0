"""A snapshot's rows, as relations that an engine can read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from dq_assets.core.sql import Sql, day_in, empty, name, names, one_of, sql, where, with_keys
from dq_assets.engines.base import Columns, Engine
from dq_assets.storage.snapshot import DataFile, Day, Snapshot, day_of, slice_of


@dataclass(frozen=True)
class ParquetRelation:
    engine: Engine
    location: str
    snapshot: Snapshot

    @property
    def columns(self) -> Columns:
        return self.snapshot.columns

    @property
    def day_column(self) -> str | None:
        return self.snapshot.sliced_by

    @cached_property
    def counts(self) -> dict[Day, int]:
        """Rows per day, known without reading any. Not for bronze, whose slices are deliveries."""
        return {day_of(slice_): rows for slice_, rows in self.snapshot.slices.items()}

    @cached_property
    def _sizes(self) -> dict[str, int]:
        files = self.snapshot.files
        return {path: file.rows for path, file in zip(self.paths(files), files, strict=True)}

    def has(self, columns: Iterable[str]) -> bool:
        return {column.lower() for column in columns} <= {column.lower() for column in self.columns}

    def all(self) -> Sql:
        return self.of_files(self.snapshot.files)

    def on(self, days: Iterable[Day]) -> Sql:
        """The rows of these days, from only the files that hold them."""
        return self.of_slices({slice_of(day) for day in days})

    def of_slices(self, slices: Collection[str], among: Sequence[DataFile] | None = None) -> Sql:
        files = (self.snapshot if among is None else self.snapshot.with_files(among)).holding(slices)
        present = {slice_ for file in files for slice_ in file.slices}
        wanted, others = present.intersection(slices), present.difference(slices)
        if not others or self.day_column is None:
            return self.of_files(files)
        mostly = len(others) < len(wanted)  # A list of years of days is slow to parse, so the shorter one is used.
        listed = sorted(others if mostly else wanted)
        dated = self.columns[self.day_column] == "DATE"
        is_listed = one_of(name(self.day_column), map(day_of, listed) if dated else listed)
        return where(self.of_files(files), sql("not {c}", c=is_listed) if mostly else is_listed)

    def of_files(self, files: Sequence[DataFile]) -> Sql:
        return self.engine.scan(self.paths(files), self.columns) if files else empty(self.columns)

    def paths(self, files: Iterable[DataFile]) -> list[str]:
        return [f"{self.location}/{file.name}" for file in files]

    def near(self, key: Sequence[str], keys: Sql, files: Sequence[DataFile]) -> list[DataFile]:
        """Those of the files that may hold one of the keys."""
        among = dict(zip(self.paths(files), files, strict=True))
        found = self.engine.files_holding(self._sizes, among.keys(), key, keys)
        return [file for path, file in among.items() if path in found]

    def contested(self, key: Sequence[str]) -> Sql:
        """Every row whose key occurs more than once, and perhaps a few whose keys only hash alike."""
        if not self.snapshot.files:
            return self.all()
        twice = self.engine.repeated_hashes(self._sizes, self.columns, key)
        return where(self.all(), sql("hash({k}) in ({twice})", k=names(key), twice=twice))

    def days_holding(self, columns: Sequence[str], keys: Sql) -> set[Day]:
        """The days with a row whose columns match a row of `keys`. No file is read if there are no keys."""
        keys = self.engine.materialize(keys)
        if not self.snapshot.files or not self.engine.rows(sql("select 1 from {k} limit 1", k=keys)):
            return set()
        query = sql("select distinct {d} from {r}", d=day_in(self.day_column), r=with_keys(self.all(), columns, keys))
        return {day for (day,) in self.engine.rows(query)}
