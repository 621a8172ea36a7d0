"""One HTTP request to an address that is a secret.

The standard library is used because it logs nothing; the usual clients log every URL they call.
"""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta

from pydantic import SecretStr

from dq_assets.channels.base import TIMEOUT, Channel, Refused, Unavailable

MAX_ANSWER_BYTES = 1_000_000
_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?([/?][!-~]*)?", re.ASCII | re.IGNORECASE)


class WebChannel(Channel):
    url: SecretStr

    def problems(self) -> Iterator[tuple[str, str]]:
        if problem := url_problem(self.url):
            yield "url", problem


def url_problem(url: SecretStr) -> str | None:
    if _URL.fullmatch(url.get_secret_value().strip()):
        return None
    return "this should be an address that starts with https:// or http://, with no spaces and no user name"


def request(
    url: SecretStr, body: object = None, headers: Mapping[str, str] | None = None, timeout: float = TIMEOUT
) -> bytes:
    """Posts the body as JSON; with none, gets."""
    import urllib.request as http
    from http.client import HTTPException

    # No redirect handler: following one would turn the POST into a GET, and report a lost message as sent.
    opener = http.OpenerDirector()
    for handler in (http.ProxyHandler(), http.HTTPHandler(), http.HTTPSHandler()):
        opener.add_handler(handler)
    data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
    all_headers = {"Content-Type": "application/json", "User-Agent": "dq-assets", **(headers or {})}
    try:
        with opener.open(http.Request(url.get_secret_value().strip(), data, all_headers), timeout=timeout) as answer:
            _judge(answer.status, answer.headers.get("Retry-After", ""))
            return bytes(answer.read(MAX_ANSWER_BYTES))
    except (OSError, HTTPException) as error:
        raise Unavailable(why_unreachable(getattr(error, "reason", error))) from None
    except ValueError:
        raise Refused("its address or one of its headers is malformed") from None


def why_unreachable(error: object) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return f"no connection ({getattr(error, 'strerror', None) or type(error).__name__})"


def _judge(status: int, retry_after: str) -> None:
    if status in (408, 425, 429) or status >= 500:
        wait = timedelta(seconds=int(retry_after)) if re.fullmatch(r"[0-9]{1,6}", retry_after) else None
        raise Unavailable(f"HTTP {status}", wait)
    if status >= 300:
        raise Refused(f"HTTP {status}")
