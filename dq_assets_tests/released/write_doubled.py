"""A warehouse in which release 2.0.0 counted a row of two exports twice. Run it with that release on the path."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.released.write import NOT_KEPT, pack
from dq_assets_tests.story import Story

TARGET = Path(__file__).parent / "doubled/project"


def live(story):
    rows = [f"r{n},2025-06-02 {8 + n:02}:00:00,{n}" for n in range(12)]
    for source, second in (("doubled", rows[5:]), ("apart", rows[6:])):
        story.source(source, "columns: {id: text, at: timestamp, n: integer}\nload: append\nevent_time: at")
        for number, lines in enumerate((rows[:6], second), 1):
            story.deliver(f"{source}/{number}.csv", " / ".join(["id,at,n", *lines]), f"2025-06-03T0{number}:00")
    assert story.run().troubles == []


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        live(story := Story(Path(scratch)))
        shutil.copytree(story.folder, TARGET, ignore=NOT_KEPT)
    pack(TARGET / "warehouse")
