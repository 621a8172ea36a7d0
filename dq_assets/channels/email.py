"""Plain-text email through an SMTP server."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from dq_assets.channels.base import TIMEOUT, Address, Channel, Envelope, PartlySent, Refused, Unavailable
from dq_assets.channels.http import why_unreachable
from dq_assets.core.settings import listed

if TYPE_CHECKING:
    from email.message import EmailMessage


PORTS = {"starttls": 587, "implicit": 465, "none": 25}


class Email(Channel):
    kind = "email"

    host: str
    port: int | None = Field(None, ge=1, le=65535)
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    sender: Address = Field(alias="from")
    to: Annotated[tuple[Address, ...], BeforeValidator(listed)] = ()
    """For the report, and for owners who have no `email`."""
    username: str | None = None
    password: SecretStr | None = None

    def audience(self, email: str | None) -> tuple[str, ...]:
        return (email,) if email else self.to

    def problems(self) -> Iterator[tuple[str, str]]:
        if (self.username is None) != (self.password is None):
            yield "username", "give both `username` and `password`, or neither"
        elif self.password and self.tls == "none":
            yield "tls", "with `tls: none` the password would be sent unencrypted"

    def send(self, envelope: Envelope) -> None:
        import smtplib

        if not self.audience(envelope.email):
            raise Refused("there is no address to send it to")
        try:
            left_out = self._submit(self._compose(envelope), envelope.message.only)
        except smtplib.SMTPRecipientsRefused as error:
            raise _by_code(min(code for code, _ in error.recipients.values())) from None
        except smtplib.SMTPResponseException as error:
            raise _by_code(error.smtp_code) from None
        except smtplib.SMTPNotSupportedError:
            raise Refused("the server does not offer the encryption or the login that is set") from None
        except OSError as error:
            raise Unavailable(why_unreachable(error)) from None
        if left_out:
            later = tuple(address for address, code in left_out.items() if code < 500)
            raise PartlySent(f"SMTP {max(left_out.values())} for a recipient", later, len(later) < len(left_out))

    def _compose(self, envelope: Envelope) -> "EmailMessage":
        from email.message import EmailMessage
        from email.utils import formatdate

        message, mail = envelope.message, EmailMessage()
        mail["From"] = self.sender
        mail["To"] = ", ".join(self.audience(envelope.email))
        mail["Subject"] = " ".join(message.title.split())
        mail["Date"] = formatdate()
        mail["Message-ID"] = f"<{message.id}@{self.sender.partition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(message.text, cte="quoted-printable")
        return mail

    def _submit(self, mail: "EmailMessage", only: tuple[str, ...]) -> dict[str, int]:
        """Returns the recipients that the server would not take, each with its code."""
        import smtplib
        import ssl

        port = self.port or PORTS[self.tls]
        if self.tls == "implicit":
            server: smtplib.SMTP = smtplib.SMTP_SSL(
                self.host, port, timeout=TIMEOUT, context=ssl.create_default_context()
            )
        else:
            server = smtplib.SMTP(self.host, port, timeout=TIMEOUT)
        with server:
            if self.tls == "starttls":
                server.starttls(context=ssl.create_default_context())
            if self.username and self.password:
                server.login(self.username, self.password.get_secret_value())
            left_out = server.send_message(mail, to_addrs=list(only) or None)
        return {address: code for address, (code, _) in left_out.items()}


def _by_code(code: int) -> Exception:
    return Refused(f"SMTP {code}") if code >= 500 else Unavailable(f"SMTP {code}")
