"""A relation over a snapshot's Parquet files, which opens only the files that can hold what is asked for."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from dq_assets.core.days import Day, format_day, parse_day
from dq_assets.core.sql import Sql, empty, name, one_of, sql, where
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.relations.base import Relation
from dq_assets.storage.snapshot import DataFile, Snapshot


class ParquetRelation(Relation):
    def __init__(
        self, engine: Engine, location: str, snapshot: Snapshot, indexed: bool = True, scanned: set[str] | None = None
    ) -> None:
        """Unless it is `indexed`, keys are looked for in the files themselves. `scanned` collects the paths read."""
        self._scanned = set() if scanned is None else scanned
        self._engine, self.location, self.snapshot, self._indexed = engine, location, snapshot, indexed

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def row_count(self) -> int:
        return self.snapshot.rows

    @property
    def columns(self) -> Columns:
        return self.snapshot.columns

    @property
    def day_column(self) -> str | None:
        return self.snapshot.sliced_by

    @property
    def counts(self) -> dict[Day, int]:
        """Rows per day, known without reading any. Not for bronze, whose slices are deliveries."""
        return self.snapshot.days

    @cached_property
    def _sizes(self) -> dict[str, int]:
        files = self.snapshot.files
        return {path: file.rows for path, file in zip(self.paths(files), files, strict=True)}

    def all(self) -> Sql:
        return self.of_files(self.snapshot.files)

    def on(self, days: Iterable[Day]) -> Sql:
        """The rows of these days, from only the files that hold them."""
        return self.of_slices({format_day(day) for day in days})

    def of_slices(self, slices: Collection[str], among: Sequence[DataFile] | None = None) -> Sql:
        files = (self.snapshot if among is None else self.snapshot.with_files(among)).holding(slices)
        present = {slice_ for file in files for slice_ in file.slices}
        wanted, others = present.intersection(slices), present.difference(slices)
        if not others or self.day_column is None:
            return self.of_files(files)
        mostly = len(others) < len(wanted)  # A list of years of days is slow to parse, so the shorter one is used.
        listed = sorted(others if mostly else wanted)
        dated = self.columns[self.day_column] == "DATE"
        is_listed = one_of(name(self.day_column), map(parse_day, listed) if dated else listed)
        return where(self.of_files(files), sql("not {c}", c=is_listed) if mostly else is_listed)

    def of_files(self, files: Sequence[DataFile]) -> Sql:
        self._scanned.update(paths := self.paths(files))
        return self.engine.scan(paths, self.columns) if files else empty(self.columns)

    def paths(self, files: Iterable[DataFile]) -> list[str]:
        return [f"{self.location}/{file.name}" for file in files]

    def near(self, key: Sequence[str], keys: Sql, files: Sequence[DataFile]) -> list[DataFile]:
        """Those of the files that may hold one of the keys."""
        if not self._indexed:
            return list(files)
        among = dict(zip(self.paths(files), files, strict=True))
        found = self.engine.files_holding(self._sizes, among.keys(), key, keys)
        return [file for path, file in among.items() if path in found]

    def may_share_a_key(self, days: Collection[Day], key: Sequence[str], keys: Sql) -> Sql | None:
        slices = set(map(format_day, days))
        files = self.near(key, keys, self.snapshot.holding(slices))
        return self.of_slices(slices, files) if files else None

    def contested(self, key: Sequence[str]) -> Sql:
        """Every row whose key occurs more than once, and perhaps a few whose keys only hash alike."""
        if not self.snapshot.files:
            return self.all()
        search = self.engine.repeated_hashes if self._indexed else self.engine.scanned_repeated_hashes
        twice = search(self._sizes, self.columns, key)
        return where(self.all(), sql("{h} in ({twice})", h=self.engine.any_hash(key), twice=twice))
