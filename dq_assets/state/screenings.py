"""Which archived files have been searched for erased rows."""

from dq_assets.state.database import Part


class Screenings(Part):
    def of(self, source: str) -> dict[str, str]:
        return dict(self.db.execute("select content, stamp from screened_files where source = ?", source))

    def note(self, source: str, content: str, stamp: str) -> None:
        self.db.execute(
            "insert into screened_files values (?, ?, ?)"
            " on conflict (source, content) do update set stamp = excluded.stamp",
            *(source, content, stamp),
        )
