import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from dq_assets.channels.base import Envelope, Refused, Unavailable
from dq_assets.channels.kinds import declared_channel
from dq_assets.core.messages import Kind, Message

MESSAGE = Message(Kind.INCIDENT, "Café\rBcc: x@example.com\n<!channel> <script>\n.\nBcc: y@example.com")


class Mailbox:
    def __init__(self):
        self.mail, self.answer = [], "250 OK"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(envelope)
        return self.answer

    def send(self, email=None, **settings):
        usual = {"type": "email", "host": "127.0.0.1", "port": self.port, "tls": "none", "from": "dq@example.com"}
        channel = declared_channel(usual | {"to": "readers@example.com"} | settings)
        channel.send(Envelope(MESSAGE, "shop", None, email))


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost")
    server.start()
    yield mailbox
    server.stop()


def test_mail_goes_to_the_owner_alone_as_plain_text(mailbox):
    mailbox.send("orders@example.com")

    [envelope] = mailbox.mail
    mail = message_from_bytes(envelope.content, policy=policy.default)
    assert envelope.rcpt_tos == ["orders@example.com"]
    assert (mail["Subject"], mail["Bcc"]) == ("Café Bcc: x@example.com", None)
    assert mail["Message-ID"] == f"<{MESSAGE.id}@example.com>"
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == MESSAGE.text.splitlines()


def test_with_no_owner_it_goes_to_the_channels_readers(mailbox):
    mailbox.send()

    assert mailbox.mail[0].rcpt_tos == ["readers@example.com"]


@pytest.mark.parametrize(("answer", "problem"), [("451 later", Unavailable), ("554 never", Refused)])
def test_the_servers_code_decides_whether_to_try_again(mailbox, answer, problem):
    mailbox.answer = answer
    with pytest.raises(problem, match=f"^SMTP {answer[:3]}$"):
        mailbox.send()


def test_nothing_is_sent_in_the_clear_when_encryption_was_asked_for(mailbox):
    with pytest.raises(Refused):
        mailbox.send(tls="starttls", username="dq", password="secret")
    assert mailbox.mail == []


def test_a_server_that_is_down_is_tried_again():
    with pytest.raises(Unavailable, match="no connection"):
        Mailbox().send()
