"""Write files into a table's own folder, where no reader sees them because no commit lists them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count
from secrets import token_hex

from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import DataFile, Snapshot
from dq_assets.storage.warehouse import Warehouse

SMALL_FILE = 16_000
"""In rows. Below this, opening a file costs more than reading it."""
SMALL_FILES_ALLOWED = 8
LARGE_FILE = 400_000
RECENT_SLICES = 8


def batches(rows: Mapping[str, int], scale: int = 1) -> list[list[str]]:
    """Group slices, given oldest first, into the files they will share.

    The newest stay apart, since late rows will soon rewrite them; a long history is written in fewer, larger files.
    """
    large = min(max(sum(rows.values()) // 16, SMALL_FILE), LARGE_FILE)
    groups: list[list[str]] = []
    room = 0
    for age, slice_ in enumerate(reversed(list(rows))):
        if room <= 0:
            groups.append([])
            room = scale * (SMALL_FILE if age < RECENT_SLICES else large)
        groups[-1].append(slice_)
        room -= rows[slice_]
    return groups


class Stage:
    def __init__(self, engine: Engine, warehouse: Warehouse, table: TableName, run_id: str) -> None:
        self.engine, self.warehouse, self.table = engine, warehouse, table
        self._prefix = f"run-{run_id[:8]}-{token_hex(4)}"
        self._numbers = count(1)
        self._used = False

    def relation(self, snapshot: Snapshot) -> ParquetRelation:
        return ParquetRelation(self.engine, self.warehouse.locate(self.table), snapshot)

    def new_name(self) -> str:
        """For a file of this stage, without its ending."""
        if not self._used:
            self.warehouse.folder.prepare(self.warehouse.path_of(self.table))
            self._used = True
        return f"{self._prefix}-{next(self._numbers):05}"

    def write(
        self, relations: Iterable[Sql], sliced_by: str | None, working: Callable[[str, int, int], None] | None = None
    ) -> list[DataFile]:
        jobs = {self.warehouse.locate(self.table, self.new_name()): relation for relation in relations}
        written = []
        for done, files in enumerate(self.engine.write(jobs), 1):
            written += files
            if working:
                working("writing", done, len(jobs))
        paths = [file.path for file in written]
        slices = self.engine.count_by(paths, sliced_by) if sliced_by and paths else {}
        return [DataFile(f.path.rpartition("/")[2], f.size, slices.get(f.path, {"": f.rows})) for f in written]

    def replace(self, old: Snapshot, slices: Collection[str], new: Snapshot) -> Snapshot:
        """`old` with these slices replaced by `new`, and small files merged when there come to be many."""
        reshaped = not old.same_shape(new)
        keep = old.slices.keys() - slices
        stay, move = [], []
        for file in old.files:
            if file.slices.keys() <= keep and not reshaped:
                stay.append(file)
            elif not file.slices.keys().isdisjoint(keep):
                move.append(file)
        if len(small := [file for file in stay if file.rows < SMALL_FILE]) >= SMALL_FILES_ALLOWED:
            stay, move = [file for file in stay if file.rows >= SMALL_FILE], move + small
        return new.with_files([*stay, *self._repack(old.with_files(move), keep, new), *new.files])

    def merge_small(self, snapshot: Snapshot) -> Snapshot:
        return self.replace(snapshot, (), snapshot.with_files(()))

    def discard(self, but: Sequence[DataFile] = ()) -> None:
        """Delete what was staged here, finished or not."""
        if self._used:
            spared = {self.warehouse.path_of(self.table, file.name) for file in but}
            staged = self.warehouse.folder.find(self.warehouse.path_of(self.table, f"*{self._prefix}-*"))
            self.warehouse.folder.delete(entry.path for entry in staged if entry.path not in spared)

    def _repack(self, old: Snapshot, keep: Collection[str], new: Snapshot) -> list[DataFile]:
        in_order = sorted(old.slices) if old.columns.get(old.sliced_by or "") == "DATE" else old.slices
        groups = batches({slice_: old.slices[slice_] for slice_ in in_order if slice_ in keep})
        relations = (conform(self.relation(old).of_slices(set(group)), old.columns, new.columns) for group in groups)
        return self.write(relations, new.sliced_by)


def conform(relation: Sql, has: Collection[str], columns: Columns) -> Sql:
    """The relation with exactly these columns and types; those that it lacks are NULL."""
    present = {column.lower() for column in has}
    chosen = join(
        sql("cast({v} as {t}) as {c}", v=name(c) if c.lower() in present else None, t=Sql(kind), c=name(c))
        for c, kind in columns.items()
    )
    return sql("(select {chosen} from {r})", chosen=chosen, r=relation)
