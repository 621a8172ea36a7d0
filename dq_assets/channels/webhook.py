"""Posts each message as JSON."""

from pydantic import Field, SecretStr

from dq_assets.channels.base import Envelope
from dq_assets.channels.http import WebChannel, request


class Webhook(WebChannel):
    kind = "webhook"

    headers: dict[str, SecretStr] = Field(default_factory=dict)

    def send(self, envelope: Envelope) -> None:
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        request(self.url, envelope.message.as_json(), headers)
