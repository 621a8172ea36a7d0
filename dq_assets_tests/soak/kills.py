"""Kill a run at random moments, under a polling reader: python -m dq_assets_tests.soak.kills [KILLS] [SEED]"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.faults import child
from dq_assets_tests.faults.trial import RUN, Trial


def main(wanted=200, seed=0):
    chance, kills, looks = random.Random(seed), 0, 0
    with TemporaryDirectory() as folder:
        trial, length = Trial(Path(folder)), 1.0
        while kills < wanted:
            trial.rewind()
            with trial.polled() as seen:
                # The run that recovers is killed too, so each night ends after a chain of kills.
                for _ in range(chance.randint(1, 4)):
                    run, started = child.start(trial, *RUN), time.monotonic()
                    run.join(chance.uniform(0.1, 1) * length)
                    run.kill()
                    if child.finish(run) != child.KILLED:
                        length = time.monotonic() - started
                        break
                    kills, length = kills + 1, length * 1.1  # Keeps the moments spread over the whole run.
            trial.assert_recovers()
            looks += len(seen)
            print(f"{kills} kills survived; a reader saw whole versions {looks} times", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
