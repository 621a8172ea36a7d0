"""What a warehouse gathers besides data. Only for whoever holds the writer's lock."""

import re
import shutil
from collections.abc import Collection

from dq_assets.core.names import TableName
from dq_assets.storage.warehouse import Warehouse

_LOG_FILE = re.compile(r".*/(\d{20})\.(.+)")


def trim_log(warehouse: Warehouse, table: TableName, commits: int) -> None:
    """Keep that many of the newest commits, and the checkpoint that they start from.

    Delta's own clean-up goes by a fixed week of real time, and knows nothing of `retain`.
    """
    paths = sorted(entry.path for entry in warehouse.folder.find(warehouse.path_of(table, "_delta_log/*")))
    log = [(int(found[1]), found[2], found[0]) for found in map(_LOG_FILE.fullmatch, paths) if found]
    oldest = max((number for number, ending, _ in log if ending == "json"), default=0) - commits + 1
    start = max((n for n, ending, _ in log if ending == "checkpoint.parquet" and n <= oldest), default=0)
    warehouse.folder.delete(path for number, _, path in log if number < start)


def clear_temporary_files(warehouse: Warehouse, served: Collection[TableName]) -> None:
    """What killed runs left half written, and the key index of tables that are no longer served."""
    warehouse.folder.delete(entry.path for entry in warehouse.folder.find("archive/*/*.partial"))
    for folder in (*warehouse.cache.glob("tmp*"), warehouse.cache / "spill"):
        shutil.rmtree(folder, ignore_errors=True)
    for folder in warehouse.cache.glob("keys/*"):
        if folder.name not in served:
            shutil.rmtree(folder, ignore_errors=True)
