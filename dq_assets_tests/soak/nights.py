"""Run the shop night after night and weigh the warehouse: python -m dq_assets_tests.soak.nights [NIGHTS]"""

import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.shop import Shop, day

PARTS = {"_delta_log": "logs", "archive": "archive", "cache": "cache", "_dq": "state", "catalog.duckdb": "catalog"}


def weigh(warehouse):
    """The files and the bytes of each part."""
    files, sizes = Counter(), Counter()
    for file in filter(Path.is_file, warehouse.rglob("*")):
        names = file.relative_to(warehouse).parts
        part = next((part for name, part in PARTS.items() if name in names), "tables" if names[1:] else "messages")
        files[part] += 1
        sizes[part] += file.stat().st_size
    return files, sizes


def main(nights=400):
    with TemporaryDirectory() as folder:
        shop, weights = Shop(Path(folder)), []
        assert shop.run().troubles == []
        started = time.process_time()
        for night in range(1, nights + 1):
            resent = shop.lines(night - 3)[0] | {"updated_at": f"{day(night)} 12:00:00"}
            assert shop.night(night, [*shop.lines(night), resent]).troubles == []
            if night % 50 == 0:
                weights.append(weigh(shop.folder / "warehouse"))
                files, sizes = weights[-1]
                parts = "; ".join(f"{part} {files[part]} files, {sizes[part] >> 10:,} KB" for part in sorted(files))
                print(f"night {night}: {(time.process_time() - started) / 50:.2f} s of CPU; {parts}", flush=True)
                started = time.process_time()

        for part in ("tables", "logs", "cache"):
            assert weights[-1][0][part] < 2 * weights[0][0][part], f"the files of {part} pile up"
        assert weights[-1][1].total() < weights[0][1].total() * len(weights), "it grows faster than the data"
        now = f"{day(nights + 1)}T09:00"
        assert shop.rows("gold.channel_daily") == shop.gold(nights)
        assert shop.dq("rollback", "silver.orders", "--reason", "trial", "--now", now).code == 0
        assert shop.rows("gold.channel_daily") == shop.gold(nights - 1)
        shop.dq("release", "silver.orders", "--reason", "trial", "--now", now)
        shutil.rmtree(shop.folder / "landing")
        assert shop.run(now, "--full-refresh").troubles == []
        assert shop.rows("gold.channel_daily") == shop.gold(nights)
        print("A rollback, and a rebuild from the archive alone, both gave the right gold table.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
