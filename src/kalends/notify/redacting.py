"""Keeping secrets out of text that Kalends did not write."""

import re
from urllib.parse import unquote

_URL = re.compile(r"(?<=\w)://[^\s'\"<>]+")
_PIECE = re.compile(r"[^\s/:@?&=#,;]{4,}")


def redact(text: str, *secrets: str) -> str:
    """The text without these secrets, and without any URL, of which any part may be a token."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL.sub("://***", text)


def secrets_in(address: object) -> list[str]:
    """An address and, of a URL, each part: a library's message may quote just one."""
    text = str(address)
    rest = text.partition("://")[2]
    return [text, *_PIECE.findall(rest), *_PIECE.findall(unquote(rest))]
