"""Making other people's text safe to print."""

import re

# What a terminal obeys instead of showing: control codes, and marks that reorder a line.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with each control character spelled out."""
    return _OBEYED.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def printable_toml(document: str) -> str:
    """The same document, with the controls that TOML lets a string hold written as escapes."""
    return _OBEYED.sub(
        lambda found: found[0] if found[0] in "\n\t" else f"\\u{ord(found[0]):04x}", document
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
