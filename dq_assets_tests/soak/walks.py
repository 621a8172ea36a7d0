"""More walks than the suite takes: python -m dq_assets_tests.soak.walks [--verified] [FIRST_SEED] [SEEDS] [STEPS]"""

import io
import sys
import traceback
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.faults.walk import Walk
from dq_assets_tests.verification.test_walks import VerifiedWalk


def main(first=100, seeds=20, steps=80, kind=Walk):
    done, failed = Counter(), []
    for seed in range(first, first + seeds):
        with TemporaryDirectory() as folder:
            try:
                with redirect_stdout(moves := io.StringIO()):
                    (walk := kind(Path(folder), seed)).go(steps)
                done += walk.done
            except Exception:
                failed.append(seed)
                print(moves.getvalue(), traceback.format_exc())
        print(f"seed {seed}: {dict(done)}; failed: {failed}", flush=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument != "--verified"]
    main(*numbers, kind=VerifiedWalk if "--verified" in sys.argv else Walk)
