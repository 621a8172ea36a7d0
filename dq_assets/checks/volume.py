"""Silver source: each finished day, in total and per segment, is near the same weekday of recent weeks."""

from dq_assets.checks.base import Check, Verdict
from dq_assets.checks.subject import Subject
from dq_assets.core.settings import Names, Percent, Settings


class VolumeSettings(Settings):
    warn: Percent | None = None
    block: Percent | None = None
    by: Names = ()
    min_rows: int = 20


class Volume(Check):
    kind = "volume"
    about_history = True

    name: str = "volume"
    settings: VolumeSettings
    load: str
    dated: bool

    def is_due(self, subject: Subject) -> bool:
        return True

    def judge(self, subject: Subject) -> Verdict:
        return Verdict.skip("volume is not judged yet")
