import shutil
import socket
import ssl
import subprocess
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from dq_assets.channels.base import Envelope, Refused, Unavailable, declared_channel
from dq_assets.core.messages import Message, MessageKind
from dq_assets_tests.oncall.kiosk import Kiosk, at

MESSAGE = Message(MessageKind.INCIDENT, "Café\rBcc: x@example.com\n<!channel> <script>\n.\nBcc: y@example.com")


class Mailbox:
    def __init__(self):
        self.mail, self.answer, self.full = [], "250 OK", set()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.full:
            return "452 The mailbox is full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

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


def test_mail_has_only_headers_that_the_standards_define(mailbox):
    """RFC 5322 for the first five, RFC 3834 for the next, and RFC 2045 for the rest."""
    mailbox.send()

    mail = message_from_bytes(mailbox.mail[0].content, policy=policy.strict)
    standard = "From To Subject Date Message-ID Auto-Submitted MIME-Version Content-Type Content-Transfer-Encoding"
    assert sorted(mail.keys()) == sorted(standard.split())
    assert [defect for header in mail.values() for defect in header.defects] == []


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


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize(("tls", "setting"), [("starttls", "tls_context"), ("implicit", "ssl_context")])
def test_it_logs_in_over_tls_to_a_server_that_it_trusts(tmp_path, monkeypatch, tls, setting):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    mailbox, logins = Mailbox(), []
    options = {setting: context, "auth_require_tls": False, "server_hostname": "localhost"}
    options["authenticator"] = lambda *asked: logins.append(tuple(asked[-1])) or AuthResult(success=True)
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, **options)
    server.start()
    try:
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            mailbox.send(tls=tls, username="dq", password="secret")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        mailbox.send(tls=tls, username="dq", password="secret")
    finally:
        server.stop()

    assert (logins, len(mailbox.mail)) == ([(b"dq", b"secret")], 1)


def test_everyone_who_was_mailed_about_an_incident_is_mailed_its_end(mailbox, receiver, tmp_path):
    kiosk = Kiosk(tmp_path, receiver)
    kiosk.settings(
        f"channels: {{mail: {{type: email, host: 127.0.0.1, port: {mailbox.port}, tls: none, from: dq@example.com}}}}",
        """
        owners:
          sales-oncall: {email: sales@example.com, page: mail, escalate_to: data-lead}
          data-lead: {email: lead@example.com, notify: mail}
        """,
    )

    kiosk.night(3, till="side")
    kiosk.dq("monitor", "--now", at(3, "04:15"))
    kiosk.mend(3, "04:30")

    assert sorted(mail.rcpt_tos for mail in mailbox.mail) == [["lead@example.com"]] * 2 + [["sales@example.com"]] * 2


def test_a_full_mailbox_neither_doubles_nor_holds_up_anothers_mail(story, mailbox):
    channel = (
        f"{{type: email, host: 127.0.0.1, port: {mailbox.port}, tls: none, from: dq@x.org, to: [a@x.org, b@x.org]}}"
    )
    story.settings(f"channels: {{mail: {channel}}}", "owners: {data-team: {page: [mail], notify: [mail]}}")
    mailbox.full = {"b@x.org"}

    def subjects(address):
        found = (message_from_bytes(mail.content)["Subject"] for mail in mailbox.mail if address in mail.rcpt_tos)
        return [subject.split()[1] for subject in found]

    for name in ("one", "two"):
        story.source(name, "columns: {n: integer}\nkey: [n]")
        story.deliver(f"{name}/1.csv", "n / x")
        story.run()
        story.dq("monitor", "--now", "2025-06-03T04:01")
    assert (subjects("a@x.org"), subjects("b@x.org")) == (["INC-1", "INC-2"], [])

    mailbox.full = set()
    story.dq("monitor", "--now", "2025-06-03T04:10")
    assert subjects("a@x.org") == subjects("b@x.org") == ["INC-1", "INC-2"]
