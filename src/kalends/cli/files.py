"""TOML and JSON files that hold a list of schedules or of runs."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time
from pathlib import PurePath
from typing import Any, BinaryIO

import click
import tomli_w

from kalends.cli.reading import read_json
from kalends.cli.text import printable_toml
from kalends.errors import InvalidInput, KalendsError, did_you_mean

FORMATS = ("toml", "json")
MOST_BYTES = 100_000_000

_JSON_OPENING = re.compile(r"\s*(\{|\[\s*[{\]])")


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    file = click.argument("file", type=click.File("rb"))
    kind = click.option("--format", type=click.Choice(FORMATS), help="[default: as the file is]")
    return file(kind(command))


def format_of(path: str) -> str | None:
    suffix = PurePath(path).suffix.lower().removeprefix(".")
    return suffix if suffix in FORMATS else None


def entries_in(file: BinaryIO, format: str | None, section: str) -> list[dict[str, Any]]:
    """The tables under `section`, holding JSON values only. A bare JSON list serves too."""
    with naming(file):
        document = _parse(_text_of(file), format or format_of(_name_of(file)))
        if isinstance(document, dict):
            for name in document.keys() - {section}:
                hint = did_you_mean(name, [section]) or f": put each entry under [[{section}]]"
                raise InvalidInput(f"{name!r:.60} does not belong at the top of the file{hint}")
            document = document.get(section)
        if not isinstance(document, list) or not all(isinstance(e, dict) for e in document):
            raise InvalidInput(
                f"it must hold a list of {section}: [[{section}]] tables in TOML, "
                f'or {{"{section}": [{{...}}]}} in JSON'
            )
    for number, entry in enumerate(document, 1):
        if isinstance(entry.get("arguments"), str):
            with naming(file, f"the arguments of entry {number}", entry):
                entry["arguments"] = read_json(entry["arguments"])
    return document


def document_of(entries: Sequence[dict[str, Any]], format: str, section: str) -> str:
    """What `entries_in` reads."""
    if format == "json":
        return json.dumps({section: entries}, indent=2) + "\n"
    tables = (f"[[{section}]]\n{_toml_fields(entry)}" for entry in entries)
    return printable_toml("\n".join(tables) or f"{section} = []\n")


@contextmanager
def naming(file: BinaryIO, part: str = "", entry: dict[str, Any] | None = None) -> Iterator[None]:
    """Say in an error which file, and which part of it, is at fault."""
    try:
        yield
    except KalendsError as error:
        key = f" ({entry['key']!r:.80})" if entry and "key" in entry else ""
        place = f"{_name_of(file)}, {part}{key}" if part else _name_of(file)
        raise type(error)(f"{place}: {error}") from None


def _name_of(file: BinaryIO) -> str:
    return str(getattr(file, "name", "<stdin>"))


def _text_of(file: BinaryIO) -> str:
    content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InvalidInput(f"it is too large; the limit is {MOST_BYTES // 1_000_000} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text: save the file as UTF-8") from None


def _parse(text: str, format: str | None) -> Any:
    if format == "json" or (format is None and _JSON_OPENING.match(text)):
        return read_json(text)
    try:
        return json.loads(json.dumps(tomllib.loads(text), default=_as_text, allow_nan=False))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not valid TOML: {error}") from None


def _as_text(moment: date | time) -> str:
    return moment.isoformat()


def _toml_fields(entry: dict[str, Any]) -> str:
    """A line for each field, so that a schedule reads as one block."""
    lines = []
    for name, value in entry.items():
        try:
            lines.append(f"{name} = {_inline(value)}\n")
        except TypeError:  # TOML has no null, so arguments that hold one are written as JSON text.
            lines.append(f"{name} = {_inline(json.dumps(value))}\n")
    return "".join(lines)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml_key(name)} = {_inline(each)}" for name, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n")


def _toml_key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
