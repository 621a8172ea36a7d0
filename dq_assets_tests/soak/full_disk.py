"""Run with less and less room: python -m dq_assets_tests.soak.full_disk FOLDER [STEP_IN_KB]

FOLDER is on a small file system of its own, which this fills: mount -t tmpfs -o size=8m tmpfs FOLDER
"""

import shutil
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.faults import child
from dq_assets_tests.faults.trial import RUN, Trial

LARGEST_DISK = 64 << 20


def main(disk, step=8):
    if shutil.disk_usage(disk).total > LARGEST_DISK:
        sys.exit(f"{disk} is not on a small file system of its own")
    with TemporaryDirectory(dir=disk) as folder:
        trial, ballast = Trial(Path(folder)), Path(folder, "ballast")
        for room in count(0, int(step) << 10):
            trial.rewind()
            ballast.write_bytes(bytes(shutil.disk_usage(disk).free - room))
            assert child.finish(child.start(trial, *RUN)) == 1
            enough = trial.through_the_catalog() == trial.after
            ballast.unlink()
            trial.assert_recovers()
            print(f"{room >> 10} KB free: {'enough' if enough else 'recovered'}", flush=True)
            if enough:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
