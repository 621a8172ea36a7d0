"""Sessions of the console that were signed out of. A cookie is signed, so only this list can end one early."""

from datetime import UTC, datetime

from dq_assets.state.database import Part
from dq_assets.state.encoding import moment


class EndedSessions(Part):
    def add(self, session: str, expires_at: datetime) -> None:
        with self.db.transaction():
            self.db.execute("delete from ended_sessions where expires_at < ?", moment(datetime.now(UTC)))
            self.db.execute(
                "insert into ended_sessions values (?, ?) on conflict (session) do nothing", session, moment(expires_at)
            )

    def has(self, session: str) -> bool:
        return bool(self.db.execute("select 1 from ended_sessions where session = ?", session))
