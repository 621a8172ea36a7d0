"""A Microsoft Teams workflow that starts when a webhook request is received."""

from typing import Any

from dq_assets.channels.base import Envelope, shortened
from dq_assets.channels.http import WebChannel, request

MAX_TEXT_BYTES = 6000
MAX_LINES = 50
"""Together these keep the card under 20 KB."""


class Teams(WebChannel):
    kind = "teams"

    def send(self, envelope: Envelope) -> None:
        message = envelope.message
        title, *lines = shortened(message.text, MAX_TEXT_BYTES).split("\n", MAX_LINES)
        heading = _literal(title, weight="Bolder", color="Attention" if message.urgent else "Default")
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.4",
            "msteams": {"width": "full"},
            "body": [heading, *(_literal(line) for line in lines if line)],
        }
        if message.link:
            card["actions"] = [{"type": "Action.OpenUrl", "title": message.link_title, "url": message.link}]
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        request(self.url, {"type": "message", "attachments": [attachment]})


def _literal(text: str, **style: str) -> dict[str, Any]:
    """A TextRun, since a TextBlock would read the text as Markdown."""
    return {"type": "RichTextBlock", "spacing": "Small", "inlines": [{"type": "TextRun", "text": text, **style}]}
