"""Failures that leave no result behind: a run that crashed, a run that never came, a project that cannot be read."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from dq_assets.core import phrases
from dq_assets.core.cron import ticks
from dq_assets.core.incidents import Failure
from dq_assets.core.messages import Kind, Message, new_id
from dq_assets.core.results import CheckResult, Outcome
from dq_assets.oncall import incidents
from dq_assets.oncall.desk import Desk
from dq_assets.oncall.wording import titled
from dq_assets.state.encoding import moment
from dq_assets.state.results import Recorded
from dq_assets.state.store import Busy

RUN, PROJECT = "run", "project"


def read_crashes(desk: Desk) -> None:
    runs = desk.state.runs
    if runs.where("finished_at is null"):
        with suppress(Busy), desk.state.lock("writer"):
            runs.close_crashed(desk.now)
    last_crash = int(desk.bookmarks.get("crashes") or 0)
    for run in runs.where("id > ? and error is not null", last_crash):
        message = f"the run that began at {desk.clock(run.started_at)} crashed: {run.error}"
        _block(desk, RUN, message, "dq run. Nothing unchecked was published, and it picks up from there", run.run_id)
        desk.bookmarks.set("crashes", last_crash := run.id)
    if crash := desk.incidents.unresolved_on(None).get(RUN):
        for run in runs.where("id > ? and finished_at is not null and error is null", last_crash)[:1]:
            incidents.resolve(desk, crash, f"The run that began at {desk.clock(run.started_at)} came to its end.")


def read_project(desk: Desk, fault: str | None) -> None:
    """No run can start while a source or a model is miswritten, so none could report it."""
    if fault:
        _block(desk, PROJECT, f"the project cannot be read, so nothing can run: {fault}", "Mend it, then dq validate")
    elif incident := desk.incidents.unresolved_on(None).get(PROJECT):
        incidents.resolve(desk, incident, "The project can be read again.")


@dataclass(frozen=True)
class Tick:
    """The last scheduled run that has had its time to report."""

    due: datetime
    quiet: list[Recorded]
    """The last result of each table that has not answered it."""
    tables: int
    """How many have ever had a result."""

    @property
    def answered(self) -> bool:
        return bool(self.tables) and not self.quiet


def last_tick(desk: Desk) -> Tick | None:
    if not (schedule := desk.settings.schedule):
        return None
    zone = desk.calendar.zone
    overdue_before = desk.now - desk.settings.clocks.silence + timedelta(seconds=1)
    earlier = ticks(schedule, zone, overdue_before, reverse=True)
    due, before = next(earlier), next(earlier)
    latest = _latest_so_far(desk)
    return Tick(due, [recorded for recorded in latest if not _answers(desk, recorded, due, before)], len(latest))


def listen_for_silence(desk: Desk) -> None:
    """One alert for each stretch of silence, however many scheduled runs it swallows."""
    if not (tick := last_tick(desk)):
        return
    if tick.answered:
        _end_silence(desk, "Runs are reporting again")
        return
    explained = RUN in desk.incidents.unresolved_on(None)
    if tick.due >= desk.watching_since() and not desk.bookmarks.get("silence") and not explained:
        desk.bookmarks.set("silence", thread := new_id())
        text = _silence(desk, tick.due, tick.quiet, everything=len(tick.quiet) == tick.tables)
        desk.post(Message(Kind.SILENCE, text, desk.routing.pipeline_owner, urgent=True, thread=thread))


def forget_silence_after(desk: Desk, present: datetime) -> None:
    thread = desk.bookmarks.get("silence")
    if thread and any(queued.queued_at > present for queued in desk.outbox.in_thread(thread)):
        _end_silence(desk, "That silence was found as at a time that has not come")


def _end_silence(desk: Desk, title: str) -> None:
    if thread := desk.bookmarks.get("silence"):
        desk.follow_up(Message(Kind.RESOLVED, titled(desk, title), thread=thread), only_if_state_is_kept=True)
        desk.bookmarks.set("silence", "")


def _latest_so_far(desk: Desk) -> list[Recorded]:
    """A run that acted as at next year would otherwise answer every tick until then."""
    latest, present = list(desk.state.results.latest().values()), desk.present()
    if any(recorded.at > present for recorded in latest):
        newest = "id in (select max(id) from table_results where checked_at <= ? group by table_name)"
        latest = desk.state.results.where(newest, moment(present), checks=False)
    return [recorded for recorded in latest if recorded.result.table in desk.project.tables]


def _answers(desk: Desk, recorded: Recorded, due: datetime, due_before: datetime) -> bool:
    """A table that was built early, because its files came early, leaves the day's first run nothing to report."""
    day_of = desk.calendar.day_of
    early = recorded.result.status.ok and day_of(due_before) < day_of(due) == day_of(recorded.at)
    return recorded.at >= due or early


def _silence(desk: Desk, due: datetime, quiet: list[Recorded], everything: bool) -> str:
    tables = phrases.some([recorded.result.table for recorded in quiet], most=10, separator=", ")
    last = f"The last result was at {desk.clock(max(r.at for r in quiet))}." if quiet else "There has never been a run."
    lines = [
        titled(desk, f"SILENCE: the run that was due at {desk.clock(due)} has not reported"),
        f"For {phrases.duration(desk.now - due)}, " + ("no check has run." if everything else f"nothing on {tables}."),
        last,
        "See whether the scheduler is up, or a run is stuck. To run it now: dq run",
    ]
    return "\n".join(lines)


def _block(desk: Desk, check: str, message: str, remedy: str, run_id: str | None = None) -> None:
    result = CheckResult(check, check, Outcome.BLOCK, message, remedy=remedy)
    incidents.report(desk, Failure(None, result, run_id=run_id), desk.routing.pipeline_owner)
