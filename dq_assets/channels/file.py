"""Appends each message to a file, as a line of the JSON that a webhook is posted."""

import json
import os

from dq_assets.channels.base import Channel, Envelope, Unavailable


class File(Channel):
    kind = "file"

    path: str

    def send(self, envelope: Envelope) -> None:
        path = envelope.folder / self.path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab", buffering=0) as file:
                file.write(json.dumps(envelope.message.as_json(), ensure_ascii=False).encode() + b"\n")
                if path.is_file():
                    os.fsync(file.fileno())
        except OSError as error:
            raise Unavailable(f"{self.path}: {error.strerror}") from None
