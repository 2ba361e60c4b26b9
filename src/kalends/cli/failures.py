"""Errors as sentences and exit codes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import IO, Any

import click

from kalends import errors
from kalends.cli.text import printable_lines


class Exit(IntEnum):
    PROBLEMS_FOUND = 1
    BAD_INPUT = 2
    NOT_FOUND = 3
    REFUSED = 4
    UNAVAILABLE = 5


_CODES = {
    errors.NotFound: Exit.NOT_FOUND,
    errors.Conflict: Exit.REFUSED,
    errors.StateError: Exit.REFUSED,
    errors.Denied: Exit.REFUSED,
    errors.ProviderError: Exit.UNAVAILABLE,
    errors.StoreError: Exit.UNAVAILABLE,
}

# The library names the way out as a keyword argument; here it is an option.
_AS_OPTIONS = {
    "force=True": "--force",
    "replace=True": "--replace",
    "day_first=True": "--day-first",
    "day_first=False": "--month-first",
    "match=": "--match ",
    "tenant= or prefix=": "--tenant or --prefix",
    "cancel_many needs prefix=, task=, schedule= or tenant=": (
        "say which runs, with --prefix, --task, --schedule or --tenant"
    ),
    "pass dtstart=, or add a DTSTART line": "begin it with a line like DTSTART:20270104T090000",
    "holidays.load or holidays.add": "`kalends holidays load` or `kalends holidays add`",
    "register it with @app.provider": "pass --app module:app, which must have @app.provider",
    "which this app lacks": "so it needs an --app that has that entity",
}


class Failure(click.ClickException):
    def __init__(self, kind: str, message: str, code: int, *, as_json: bool) -> None:
        super().__init__(printable_lines(message))
        self.exit_code = code  # type: ignore[misc, unused-ignore]
        self._document = {"error": kind, "message": message} if as_json else None

    def show(self, file: IO[Any] | None = None) -> None:
        if self._document:
            click.echo(json.dumps(self._document), file, err=True)
        else:
            super().show(file)


@contextmanager
def as_sentences(context: click.Context) -> Iterator[None]:
    """Turn what Kalends raises into what Click prints and exits with."""

    def failure(kind: str, message: str, code: int = Exit.BAD_INPUT) -> Failure:
        return Failure(kind, message, code, as_json=bool(context.meta.get("kalends.json")))

    try:
        yield
    except errors.KalendsError as error:
        message = str(error)
        for keyword, option in _AS_OPTIONS.items():
            message = message.replace(keyword, option)
        code = next((c for kind, c in _CODES.items() if isinstance(error, kind)), Exit.BAD_INPUT)
        raise failure(type(error).__name__, message, code) from error
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does: Click ends quietly.
    except (OSError, UnicodeEncodeError) as error:
        raise failure(type(error).__name__, str(error)) from error
    except click.UsageError as error:
        if context.meta.get("kalends.json"):
            raise failure("UsageError", error.format_message()) from error
        raise
