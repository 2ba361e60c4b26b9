"""The limits on input, and the checks that refuse what is past them."""

import re

from kalends.errors import InvalidInput

KEY_CHARACTERS = 200
PAYLOAD_BYTES = 256 * 1024
PAYLOAD_DEPTH = 64
TEXT_BYTES = 64 * 1024
RULES_PER_SCHEDULE = 1_000
HOLIDAY_FILE_BYTES = 10_000_000
HTTP_BODY_BYTES = 1024 * 1024

# PostgreSQL stores no NUL, and UTF-8 has no lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def check_key(key: str, what: str = "key", *, may_be_empty: bool = False) -> str:
    """Check a key, name or tenant."""
    if type(key) is str and 0 < len(key) <= KEY_CHARACTERS and key.isprintable():
        return key
    if isinstance(key, str) and len(key) > KEY_CHARACTERS:
        raise InvalidInput(
            f"{what} {key[:20]!r}... has {len(key):,} characters; the limit is {KEY_CHARACTERS}"
        )
    if key == "" and not may_be_empty:
        raise InvalidInput(f"{what} must not be empty")
    return check_text(key, what)


def check_tenant(tenant: str) -> str:
    return tenant if tenant == "" else check_key(tenant, "tenant")


def check_text(text: str, what: str) -> str:
    """Check free text that will be stored as it is."""
    if not isinstance(text, str):
        raise InvalidInput(f"{what} must be a string, not {text!r:.80}")
    if len(text) > TEXT_BYTES or len(text.encode(errors="replace")) > TEXT_BYTES:
        raise InvalidInput(f"{what} is too long; the limit is {TEXT_BYTES // 1024} KiB")
    if found := _UNSTORABLE.search(text):
        raise InvalidInput(f"{what} {text[:40]!r} holds {found[0]!r}, which cannot be stored")
    return text


def check_count(number: int, what: str, *, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or not least <= number <= most:
        raise InvalidInput(
            f"{what} must be a whole number from {least} to {most:,}, not {number!r:.40}"
        )
    return number


def storable(text: str, most: int = 2_000) -> str:
    """Text that Kalends did not write, such as an error's, cut and mended so that it stores."""
    return _UNSTORABLE.sub("\ufffd", text if len(text) <= most else text[: most - 3] + "...")
