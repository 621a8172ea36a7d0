"""Find out whom a failure would reach, and try the way there. Neither touches the state."""

from dataclasses import dataclass

from dq_assets.channels.base import TIMEOUT
from dq_assets.channels.dispatch import Round, deliver
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.messages import Message, MessageKind
from dq_assets.core.names import TableName
from dq_assets.oncall.routing import LAST_RESORT, Routing
from dq_assets.project.project import Project


@dataclass(frozen=True)
class Reach:
    owner: str
    channels: tuple[str, ...]
    """`routing.LAST_RESORT` alone means that only a file in the warehouse would hear of it."""
    escalate_to: tuple[str, ...]

    @property
    def real_channels(self) -> list[str]:
        return [channel for channel in self.channels if channel != LAST_RESORT]


def who_would_hear(project: Project, table: TableName, blocks: bool) -> Reach:
    owner = project.table(table).owner
    return Reach(owner, tuple(Routing(project).route(owner, blocks)), project.settings.owners[owner].escalate_to)


def send_test_alert(project: Project, owner: str, blocks: bool = True, detail: str = "") -> dict[str, str | None]:
    """For each of the owner's channels: what went wrong, or None if it took the message."""
    settings, routing = project.settings, Routing(project)
    if owner not in settings.owners:
        raise UsageError(f"there is no owner `{owner}`. {suggest(owner, settings.owners)}")
    lines = [
        f"[{settings.name}] TEST: this is a drill, and nothing is wrong",
        f"A real alert for {owner} comes this way.",
    ]
    envelope = routing.envelope(
        Message(MessageKind.INCIDENT, "\n".join([*lines, detail]).strip(), owner, urgent=blocks)
    )
    names = routing.route(owner, blocks)
    outcomes = deliver([Round(routing.channels[name], [envelope]) for name in names], 2 * TIMEOUT)
    return {names[number]: str(problem) if problem else None for number, _, problem in outcomes}
