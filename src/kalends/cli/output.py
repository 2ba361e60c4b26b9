"""Printing: tables and colour on a terminal, plain text in a pipe, or JSON.

Every value goes through `printable`, and reaches Rich only as Text, so none is read as markup.
"""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import click

from kalends.cli.commands import JSON, given
from kalends.cli.text import printable

_COLOURS = {
    "green": ("active", "succeeded", "produced", "created", "ok", "healthy", "live"),
    "yellow": ("paused", "skipped", "deferred", "coalesced", "waiting", "edited", "warning"),
    "red": (
        *("failed", "halted", "blocked", "orphaned", "expired", "unknown_target", "never_looked"),
        *("error", "unhealthy", "stuck", "dead"),
    ),
    "cyan": ("running", "scheduled", "not_yet"),
}


class Badge(NamedTuple):
    """A status, state or outcome: a word that is coloured by its meaning."""

    word: str

    def __str__(self) -> str:
        return str(self.word)

    @property
    def colour(self) -> str | None:
        return next((colour for colour, words in _COLOURS.items() if self.word in words), None)


def printed_json(document: object) -> bool:
    """Print the document if --json was given, and say whether it was."""
    if not given(JSON):
        return False
    from kalends.model.documents import to_json

    click.echo(json.dumps(to_json(document), indent=2, default=str))
    return True


def say(*parts: object) -> None:
    click.echo(" ".join(map(_styled, parts)))


def report(document: object, sentence: str) -> None:
    if not printed_json(document):
        say(sentence)


def notice(sentence: str) -> None:
    """An aside for the person, kept out of the output that a program reads."""
    click.secho(printable(sentence), dim=True, err=True)


def fields(values: Mapping[str, object]) -> None:
    """One record, a field to a line. Empty fields are left out."""
    shown = {name: value for name, value in values.items() if _text(value)}
    width = max(map(len, shown))
    for name, value in shown.items():
        click.echo(f"{click.style(name.ljust(width), bold=True)}  {_styled(value)}")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, if_empty: str = "") -> None:
    """Columns that are empty throughout are left out."""
    body = list(rows)
    if not body:
        if if_empty:
            notice(if_empty)
        return
    kept = [i for i in range(len(headers)) if any(_text(row[i]) for row in body)]
    lines = [[row[i] for i in kept] for row in (headers, *body)]
    (_draw if sys.stdout.isatty() else _align)(lines)


def working(what: str) -> AbstractContextManager[object]:
    """A spinner on a terminal, for work that may take a while."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(printable(what)))


def confirm(question: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty():
        click.confirm(printable(question), abort=True, err=True)


def _align(lines: Sequence[Sequence[object]]) -> None:
    texts = [[_text(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in texts))


def _draw(lines: Sequence[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in lines[0]:
        drawn.add_column(Text(_text(header)), overflow="fold")
    for line in lines[1:]:
        drawn.add_row(*(Text(_text(cell), style=_colour(cell) or "") for cell in line))
    Console().print(drawn)


def _text(value: object) -> str:
    return "" if value is None else printable(str(value))


def _colour(value: object) -> str | None:
    return value.colour if isinstance(value, Badge) else None


def _styled(value: object) -> str:
    colour = _colour(value)
    return click.style(_text(value), fg=colour) if colour else _text(value)
