"""Printing: tables and colour on a terminal, plain text in a pipe, or JSON.

Every value goes through `printable`, and reaches Rich only as Text, so none is read as markup.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, TypeVar

import click

from kalends.cli.commands import JSON, given
from kalends.cli.text import printable

T = TypeVar("T")

_AT_A_TIME = 200
_SPOOLED_BYTES = 2**18
_MOST_DRAWN = 1_000
"""Rich takes about a second for so many rows, and holds them all."""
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
    if isinstance(document, Iterator):
        _stream(document)
    else:
        click.echo(_json(document))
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
    rest = iter(rows)
    first = list(islice(rest, _MOST_DRAWN + 1))
    if not first:
        if if_empty:
            notice(if_empty)
    elif len(first) > _MOST_DRAWN:
        _align(headers, chain(first, _with_spinner(rest)))
    else:
        (_draw if sys.stdout.isatty() else _align)(headers, first)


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


def _json(document: object) -> str:
    from kalends.model.documents import to_json

    return json.dumps(to_json(document), indent=2, default=str)


def _stream(records: Iterator[object]) -> None:
    """One JSON array, printed as it is read."""
    before = "["
    for some in _in_batches(records):
        click.echo(before + _json(some).removeprefix("[").removesuffix("\n]"), nl=False)
        before = ","
    click.echo("[]" if before == "[" else "\n]")


def _align(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    widths = [0] * len(headers)
    # The last row may be the widest, so a long table waits on disk. No cell holds a tab.
    with SpooledTemporaryFile(_SPOOLED_BYTES, "w+", encoding="utf-8") as spool:
        print(*headers, sep="\t", file=spool)
        for row in rows:
            texts = list(map(_text, row))
            widths = list(map(max, widths, map(len, texts)))
            spool.write("\t".join(texts) + "\n")
        columns = (f"{{{i}:{max(n, len(headers[i]))}}}" for i, n in enumerate(widths) if n)
        layout = "  ".join(columns)
        spool.seek(0)
        for lines in _in_batches(spool):
            click.echo("\n".join(layout.format(*line[:-1].split("\t")).rstrip() for line in lines))


def _draw(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    kept = [i for i in range(len(headers)) if any(_text(row[i]) for row in rows)]
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i in kept:
        drawn.add_column(Text(headers[i]), overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(_text(row[i]), style=_colour(row[i]) or "") for i in kept))
    Console().print(drawn)


def _with_spinner(values: Iterable[T]) -> Iterator[T]:
    with working("Reading"):
        yield from values


def _in_batches(values: Iterable[T]) -> Iterator[list[T]]:
    unread = iter(values)
    while batch := list(islice(unread, _AT_A_TIME)):
        yield batch


def _text(value: object) -> str:
    return "" if value is None else printable(str(value))


def _colour(value: object) -> str | None:
    return value.colour if isinstance(value, Badge) else None


def _styled(value: object) -> str:
    colour = _colour(value)
    return click.style(_text(value), fg=colour) if colour else _text(value)
