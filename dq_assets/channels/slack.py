"""A Slack incoming webhook."""

import html
import re

from dq_assets.channels.base import Envelope
from dq_assets.channels.http import WebChannel, request

MAX_CHARACTERS = 4000
"""Slack splits a longer text into several messages."""


class Slack(WebChannel):
    kind = "slack"

    def send(self, envelope: Envelope) -> None:
        # Mentions and links are written between < and >, so escaping is all that it takes to keep text as text.
        text = html.escape(envelope.message.text, quote=False)
        if len(text) > MAX_CHARACTERS:
            text = re.sub(r"&\w*$", "", text[: MAX_CHARACTERS - 1]) + "…"
        request(self.url, {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})
