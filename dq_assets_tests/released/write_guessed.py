"""A warehouse in which release 2.0.0 took rows away by guessing. Run it with that release's `dq_assets` on the path."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.released.write import NOT_KEPT, pack
from dq_assets_tests.story import Story

TARGET = Path(__file__).parent / "guessed/project"
SOURCE = "columns: {id: text, at: timestamp, n: integer}\nkey: [id]\nevent_time: at"


def live(story):
    def night(hour, **files):
        for source, (name, rows) in files.items():
            story.deliver(f"{source}/{name}.csv", " / ".join(["id,at,n", *rows]), f"2025-06-03T0{hour}:00")
        story.run(f"2025-06-03T0{hour}:30")

    def rows(ids, n=1, at="2025-06-02 09:00"):
        return [f"{id_},{at}:00,{n}" for id_ in ids]

    for source in ("batches", "corrected", "overwritten", "resent"):
        story.source(source, SOURCE)
    night(
        1,
        batches=("2025-06-02", rows("abc")),
        corrected=("2025-06-02", rows("abcdef")),
        overwritten=("changes", rows("abc", at="2025-06-01 09:00") + rows("x", n="ten")),
        resent=("2025-06-02", rows("abc", n=2)),
    )
    night(
        2,
        batches=("2025-06-02", rows("de", at="2025-06-02 15:00")),
        corrected=("2025-06-02", rows("abcde")),
        overwritten=("changes", rows("de")),
        resent=("2025-06-01", rows("abc")),
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        live(story := Story(Path(scratch)))
        shutil.copytree(story.folder, TARGET, ignore=NOT_KEPT)
    pack(TARGET / "warehouse")
