"""Who is asking: whoever is at this machine, whom a proxy vouches for, or who has a token."""

import base64
import hmac
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TYPE_CHECKING

from dq_assets.core.errors import UsageError

if TYPE_CHECKING:
    from starlette.requests import Request

TOKEN_VARIABLE = "DQ_CONSOLE_TOKEN"
REPORT_TOKEN_VARIABLE = "DQ_REPORT_TOKEN"
SHORTEST_TOKEN, LONGEST_NAME = 16, 100
SESSION_SECONDS = 30 * 86400
FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@dataclass(frozen=True)
class Visitor:
    name: str
    """Empty for the account that the console runs as."""
    operator: bool
    """May see rows, and act. Anyone else may only read the report."""
    session: str = ""
    """Names a session that was begun with a token. It is no secret."""


class SignIn(ABC):
    refusal: str

    @abstractmethod
    def visitor(self, request: "Request") -> Visitor | None: ...


class NoSignIn(SignIn):
    """Only for loopback. What a proxy on this machine passes on has come from somewhere else."""

    refusal = "This console has no sign-in, so it answers only to a browser on its own machine."

    def visitor(self, request: "Request") -> Visitor | None:
        peer = _peer(request)
        if not peer or not peer.is_loopback or any(header in request.headers for header in FORWARDED):
            return None
        return Visitor("", operator=True)


@dataclass(frozen=True)
class ProxySignIn(SignIn):
    refusal = "Open the console through its proxy, and sign in there."

    proxies: Sequence[IPv4Network | IPv6Network]
    header: str
    operators: Sequence[str]

    def visitor(self, request: "Request") -> Visitor | None:
        """Two headers mean that the proxy added its own to one that the client sent."""
        peer, names = _peer(request), request.headers.getlist(self.header)
        if not peer or not any(peer in proxy for proxy in self.proxies) or len(names) != 1 or "," in names[0]:
            return None
        name = plain_name(names[0].encode("latin-1").decode(errors="replace"))
        operator = any(fnmatchcase(name.lower(), pattern.lower()) for pattern in self.operators)
        return Visitor(name, operator) if name else None


@dataclass(frozen=True)
class TokenSignIn(SignIn):
    """A session is a cookie signed with the token, so it outlives a restart and ends when the token is changed.

    One that is signed out of is listed in the state.
    """

    refusal = "Sign in first."

    cookie: str
    token: str = field(repr=False)
    report_token: str = field(repr=False)

    def session(self, name: str, token: str) -> str | None:
        """The cookie's value, if that is one of the tokens."""
        if not any(known and hmac.compare_digest(known.encode(), token.encode()) for known in self._tokens):
            return None
        encoded_name = base64.urlsafe_b64encode(name.encode()).decode().rstrip("=")
        claim = f"{encoded_name}.{int(time.time()) + SESSION_SECONDS}.{os.urandom(16).hex()}"
        return f"{claim}.{_signature(claim, token)}"

    def visitor(self, request: "Request") -> Visitor | None:
        claim, _, signature = request.cookies.get(self.cookie, "").rpartition(".")
        for token in filter(None, self._tokens):
            if hmac.compare_digest(_signature(claim, token).encode(), signature.encode()):
                name, ends, *_ = claim.split(".")
                visitor = Visitor(base64.urlsafe_b64decode(f"{name}==").decode(), token == self.token, claim)
                return visitor if time.time() < int(ends) else None
        return None

    def without_tokens(self, text: str) -> str:
        for token in filter(None, self._tokens):
            text = text.replace(token, "***")
        return text

    @property
    def _tokens(self) -> tuple[str, str]:
        return self.token, self.report_token


def chosen_sign_in(
    project: str, proxies: Sequence[str] = (), header: str = "", operators: Sequence[str] = ()
) -> SignIn:
    """It takes the tokens out of the environment, so that no model that the console runs can read them."""
    token, report_token = (os.environ.pop(name, "").strip() for name in (TOKEN_VARIABLE, REPORT_TOKEN_VARIABLE))
    if proxies or header or operators:
        if token or report_token:
            raise UsageError(f"choose one way to sign in: --proxy, or {TOKEN_VARIABLE} and {REPORT_TOKEN_VARIABLE}.")
        if not (proxies and re.fullmatch(r"[\w-]+", header, re.ASCII) and operators):
            raise UsageError(
                "sign-in by a proxy takes all of --proxy ADDRESS, --identity-header NAME and --operator NAME."
                " To let everyone whom the proxy signs in act: --operator '*'"
            )
        return ProxySignIn([_network(proxy) for proxy in proxies], header, operators)
    if not token and not report_token:
        return NoSignIn()
    if len(token) < SHORTEST_TOKEN or 0 < len(report_token) < SHORTEST_TOKEN or token == report_token:
        raise UsageError(
            f"{TOKEN_VARIABLE} needs {SHORTEST_TOKEN} characters or more, and so does {REPORT_TOKEN_VARIABLE},"
            " which must differ from it. To make one: openssl rand -hex 16"
        )
    # Browsers share cookies between the ports of a host, where another project's console may be.
    return TokenSignIn(f"dq-{re.sub(r'[^A-Za-z0-9]', '-', project)}", token, report_token)


def plain_name(typed: str) -> str:
    return " ".join("".join(sign if sign.isprintable() else " " for sign in typed).split())[:LONGEST_NAME]


def address_of(text: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(text)
        return getattr(address, "ipv4_mapped", None) or address
    return None


def _peer(request: "Request") -> IPv4Address | IPv6Address | None:
    return address_of(request.client.host) if request.client else None


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise UsageError(f"--proxy takes an address such as 10.0.0.5 or 10.0.0.0/28, and not `{text}`") from None
    if not network.prefixlen:
        raise UsageError(f"--proxy {text} would let anyone claim any name. Give the proxy's own address.")
    return network


def _signature(claim: str, token: str) -> str:
    return hmac.new(token.encode(), f"dq console session {claim}".encode(), "sha256").hexdigest()
