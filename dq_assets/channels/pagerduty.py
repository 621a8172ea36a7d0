"""PagerDuty's Events API, version 2. An incident is one alert there, from trigger to resolve."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from pydantic import SecretStr

from dq_assets.channels.base import Envelope, shortened
from dq_assets.channels.http import WebChannel, request
from dq_assets.core.messages import MessageKind

_ACTIONS = {MessageKind.ACKNOWLEDGED: "acknowledge", MessageKind.RESOLVED: "resolve"}


class PagerDuty(WebChannel):
    kind = "pagerduty"
    keeps_state = True

    routing_key: SecretStr
    url: SecretStr = SecretStr("https://events.pagerduty.com/v2/enqueue")

    def carries(self, kind: MessageKind) -> bool:
        return kind in (MessageKind.INCIDENT, MessageKind.ESCALATION, MessageKind.SILENCE, *_ACTIONS)

    def problems(self) -> Iterator[tuple[str, str]]:
        yield from super().problems()
        if not self.routing_key.get_secret_value().strip():
            yield "routing_key", "`routing_key` is empty"

    def send(self, envelope: Envelope) -> None:
        message = envelope.message
        event: dict[str, Any] = {
            "routing_key": self.routing_key.get_secret_value().strip(),
            "event_action": _ACTIONS.get(message.kind, "trigger"),
            "dedup_key": sha256(f"{envelope.project} {message.thread or message.id}".encode()).hexdigest(),
        }
        if event["event_action"] == "trigger":
            event["client"] = "dq-assets"
            event["payload"] = {
                "summary": shortened(message.title, 1024),
                "source": (message.incident or {}).get("table") or envelope.project,
                "severity": "critical" if message.urgent else "warning",
                "group": envelope.project,
                "custom_details": {"text": shortened(message.text, 50_000)},
            }
            event["links"] = [{"href": message.link, "text": message.link_title}] if message.link else []
        request(self.url, event)
