"""Database URLs."""

import os
import re
from typing import Literal, NamedTuple

from kalends.errors import InvalidInput

DEFAULT_URL = "sqlite:///kalends.db"

_URL = re.compile(r"(?P<store>sqlite|postgres|postgresql)(\+\w+)?://(?P<rest>.*)", re.I | re.S)
_PASSWORDS = (
    re.compile(r"(?P<before>:/+[^:/]*:)(?P<secret>.*)(?=@)", re.S),
    re.compile(r"(?P<before>password\s*=\s*)(?P<secret>[^&]*)", re.I),
)


class Address(NamedTuple):
    store: Literal["sqlite", "postgresql"]
    location: str
    """A file's absolute path, or a URL that libpq reads."""

    def __repr__(self) -> str:
        return f"sqlite:///{self.location}" if self.store == "sqlite" else _masked(self.location)

    def redact(self, message: str) -> str:
        """A driver's message without the password, parts of which it may quote."""
        for pattern in _PASSWORDS:
            for found in pattern.finditer(self.location):
                for part in filter(None, [found["secret"], *re.split("[@/:]", found["secret"])]):
                    message = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", message)
        return " ".join(message.split())


def parse_url(url: str | None) -> Address:
    """Read the URL given, else KALENDS_URL, else the default."""
    if url is None:
        url = os.environ.get("KALENDS_URL") or DEFAULT_URL
    found = _URL.fullmatch(url.strip()) if isinstance(url, str) else None
    if not found:
        raise InvalidInput(
            f"{_masked(str(url))!r} is not a database URL: "
            "use sqlite:///path or postgresql://user@host/database"
        )
    if found["store"].lower() != "sqlite":
        return Address("postgresql", f"postgresql://{found['rest']}")
    path = found["rest"].partition("?")[0]
    if not path.startswith("/") or path in ("/", "/:memory:") or "mode=memory" in url:
        raise InvalidInput(
            f"{url!r} names no file: use sqlite:///relative.db or sqlite:////absolute.db "
            "(for tests, kalends.testing.sandbox makes a scratch database)"
        )
    return Address("sqlite", os.path.abspath(os.path.expanduser(path[1:])))


def _masked(url: str) -> str:
    for pattern in _PASSWORDS:
        url = pattern.sub(r"\g<before>***", url)
    return url
