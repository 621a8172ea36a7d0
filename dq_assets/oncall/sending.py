"""Empty the outbox. A message leaves it only once a channel has taken it, so sending is at least once."""

import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from dq_assets.channels.base import NotSent, PartlySent, Refused, Unavailable
from dq_assets.core import phrases
from dq_assets.core.incidents import Failure
from dq_assets.core.messages import new_id
from dq_assets.core.results import CheckResult, Outcome
from dq_assets.oncall import incidents
from dq_assets.oncall.couriers import Round, deliver
from dq_assets.oncall.desk import Desk
from dq_assets.oncall.routing import LAST_RESORT
from dq_assets.state.outbox import Queued
from dq_assets.state.store import Busy

BACKOFF = [timedelta(minutes=minutes) for minutes in (0, 0.5, 1, 2, 4)]
LONGEST_RETRY_AFTER = timedelta(hours=1)

Line = tuple[str, tuple[str, ...]]
"""A channel and its readers. Messages keep their order within one, and a full mailbox holds up no other."""


def send(desk: Desk, seconds: float) -> int:
    """Returns how many messages went. What is not done within the time stays for the next pass."""
    if not desk.outbox.waiting():
        return 0
    deadline, sent, unavailable = time.monotonic() + seconds, 0, set[Line]()
    with ExitStack() as stack:
        if not _take_turn(desk, stack, deadline):
            return 0
        # More than once, since a refusal and a channel's recovery each queue further messages.
        while time.monotonic() < deadline and (due := _due(desk, unavailable)):
            channels, envelope = desk.routing.channels, desk.routing.envelope
            rounds = [Round(channels[queue[0].channel], [envelope(q.message) for q in queue]) for queue in due]
            for number, place, problem in deliver(rounds, deadline - time.monotonic()):
                _record(desk, due[number][place], problem)
                if problem is None:
                    sent += 1
                elif isinstance(problem, Unavailable):
                    unavailable.add(_line(desk, due[number][place]))
    return sent


def close_channel_incidents(desk: Desk) -> None:
    """A mended pager may go unused for months, and until it is used there is only its owner's word for it."""
    broken = [i for i in desk.incidents.unresolved_on(None).values() if i.failure.result.kind == "channel"]
    for incident in broken:
        name = incident.check.removeprefix("channel ")
        if name not in desk.settings.channels and name != LAST_RESORT:
            incidents.resolve(desk, incident, "It is no longer in dq.yaml.")
        elif incident.acknowledged_at and all(queued.channel != name for queued in desk.outbox.waiting()):
            incidents.resolve(desk, incident, "It has been acknowledged, and no message is waiting for it.")


def _take_turn(desk: Desk, stack: ExitStack, deadline: float) -> bool:
    while time.monotonic() < deadline:
        try:
            stack.enter_context(desk.state.lock("outbox"))
            return True
        except Busy:
            time.sleep(0.05)
    return False


def _due(desk: Desk, unavailable: set[Line]) -> list[list[Queued]]:
    """The messages of each channel that may be tried now."""
    for queued in desk.outbox.waiting():
        if desk.settings.in_production and queued.channel not in desk.routing.channels:
            _record(desk, queued, Refused("it is no longer in dq.yaml"))
    queues: dict[Line, list[Queued]] = defaultdict(list)
    for queued in desk.outbox.waiting():
        if queued.channel in desk.routing.channels and _line(desk, queued) not in unavailable:
            queues[_line(desk, queued)].append(queued)
    return [queue for queue in queues.values() if (queue[0].retry_at or desk.now) <= desk.now]


def _line(desk: Desk, queued: Queued) -> Line:
    audience = desk.routing.channels[queued.channel].audience(desk.routing.envelope(queued.message).email)
    return queued.channel, queued.message.only or audience


def _record(desk: Desk, queued: Queued, problem: NotSent | None) -> None:
    with desk.changing():
        if problem is None:
            desk.outbox.sent(queued)
            if incident := desk.incidents.unresolved_on(None).get(f"channel {queued.channel}"):
                incidents.resolve(desk, incident, "It is taking messages again.")
        elif isinstance(problem, PartlySent):
            desk.outbox.sent(queued)
            for address in problem.later:
                desk.post(replace(queued.message, id=new_id(), thread="", only=(address,)), [queued.channel])
            if problem.refused:
                _report(desk, queued, f"refused a message: {problem}")
        elif isinstance(problem, Unavailable):
            wait = min(problem.retry_after or BACKOFF[min(queued.attempts, len(BACKOFF) - 1)], LONGEST_RETRY_AFTER)
            desk.outbox.postpone(queued, str(problem), desk.now + wait if wait else None)
            if (waited := desk.now - queued.queued_at) >= desk.settings.clocks.silence:
                _report(desk, queued, f"has taken no message for {phrases.duration(waited)}: {problem}")
        else:
            desk.outbox.refused(queued, str(problem))
            _send_another_way(desk, queued)
            _report(desk, queued, f"refused a message: {problem}")


def _send_another_way(desk: Desk, queued: Queued) -> None:
    message, tried = queued.message, desk.outbox.tried(queued.message)
    unfit = [name for name, channel in desk.routing.channels.items() if not channel.carries(message.kind)]
    if all(tried.values()) and (detour := desk.routing.detour(message.to, message.urgent, [*tried, *unfit])):
        desk.post(message, [detour])


def _report(desk: Desk, queued: Queued, fault: str) -> None:
    owner, check = desk.routing.pipeline_owner, f"channel {queued.channel}"
    message = f"the channel `{queued.channel}` {fault}. The message was: {queued.message.title}"
    result = CheckResult(check, "channel", Outcome.WARN, message, remedy="Mend the channel, or its settings in dq.yaml")
    detour = desk.routing.detour(owner, False, [queued.channel])
    incidents.report(desk, Failure(None, result), owner, [detour or queued.channel])
