"""The console's socket. Beyond this machine, it is not opened without sign-in."""

import socket

from dq_assets.core.errors import DqError, UsageError
from dq_assets.web.sign_in import TOKEN_VARIABLE, NoSignIn, SignIn, address_of

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int, sign_in: SignIn) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise UsageError(f"--host takes an address of this machine, such as 0.0.0.0, and not `{host}`") from None
    if isinstance(sign_in, NoSignIn) and not ((found := address_of(str(address[0]))) and found.is_loopback):
        raise UsageError(
            f"at {host} other machines could reach the console, so it needs sign-in. Set {TOKEN_VARIABLE},"
            " or name a proxy with --proxy, --identity-header and --operator."
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise DqError(f"the console cannot listen on {host}, port {port}: {error.strerror}") from None


def url_of(listener: socket.socket) -> str:
    """At which this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
