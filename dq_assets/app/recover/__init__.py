"""The ways out: release, reject, roll back and backfill. Each is recorded, and each can say first what it would do."""

from dq_assets.app.recover.backfilling import backfill
from dq_assets.app.recover.recovery import Recovery
from dq_assets.app.recover.rejecting import reject
from dq_assets.app.recover.releasing import release
from dq_assets.app.recover.rolling_back import rollback

__all__ = ["Recovery", "backfill", "reject", "release", "rollback"]
