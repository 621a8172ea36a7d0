"""A database's URL, handled so that its password is never shown."""

import re
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from pydantic import SecretStr

POSTGRES_DEFAULTS = {
    "application_name": "dq-assets",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
_ESCAPES = "In a password, write @ / ? # % [ ] and spaces as %40 %2F %3F %23 %25 %5B %5D and %20"
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def fault_in(url: SecretStr) -> str | None:
    """Refuses what a driver would misread, since its complaint would then quote a piece of the password as a host."""
    text = url.get_secret_value()
    try:
        parts = _parts(url)
        parts.port  # noqa: B018 (raises if it is not a number)
    except ValueError:
        return f"the URL cannot be read. {_ESCAPES}"
    if not re.match(r"[a-z][\w+]*://", text):
        return "write a URL such as postgresql://user:password@host:5432/database"
    if parts.netloc and (text.count("@") != ("@" in parts.netloc) or re.search(r"%(?![0-9a-fA-F]{2})|\s", text)):
        return f"the URL cannot be read. {_ESCAPES}"
    return None


def shown(url: SecretStr) -> str:
    parts = _parts(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def scrubbed(error: object, url: SecretStr) -> str:
    """A driver's complaint as one line, without whatever it repeats of the password."""
    parts, line = _parts(url), str(error).strip().partition("\n")[0]
    secrets = [parts.password or "", *(value for key, value in parse_qsl(parts.query) if _SECRET_OPTION.search(key))]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret)):
            line = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", line)
    return " ".join(line.split())[:500]


def _parts(url: SecretStr) -> SplitResult:
    scheme, _, rest = url.get_secret_value().partition("://")  # A driver's name may hold what no scheme does.
    return urlsplit(f"//{rest}")._replace(scheme=scheme)
