"""A warehouse with tables that release 1.0.0 built wrongly. Run it with that release's `dq_assets` on the path."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.released.write import NOT_KEPT, pack
from dq_assets_tests.story import Story

TARGET = Path(__file__).parent / "misbuilt/project"


def live(story):
    story.source("ads", "load: append\ncolumns: {campaign: text, cost: integer}")
    story.deliver("ads/1.csv", "campaign,cost / a,30 / b,20 / Total: Account,50")
    story.source("sales", "columns: {id: text, d: date, n: integer}\nkey: [id]\nevent_time: d")
    story.deliver("sales/1.csv", "id,d,n / a,2025-06-01,1000")
    running = "select d, sum(n) over (order by d) as n from silver.sales"
    story.model("gold.running", running, "grain: {key: [d], aggregates: silver.sales}\nday: d")
    story.run()
    story.deliver("sales/1.csv", "id,d,n / a,2025-06-01,10", "2025-06-03T01:00")
    story.deliver("sales/2.csv", "id,d,n / b,2025-06-02,5")
    story.run()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        live(story := Story(Path(scratch)))
        shutil.copytree(story.folder, TARGET, ignore=NOT_KEPT)
    pack(TARGET / "warehouse")
