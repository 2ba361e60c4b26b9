"""The commands that write definitions, and read them back as a file."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click

from kalends.cli.commands import JSON, Command, given, tenant_option
from kalends.cli.desk import Desk, every
from kalends.cli.files import FORMATS, document_of, entries_in, file_options, format_of, naming
from kalends.cli.output import Badge, notice, printed_json, report, say, table, working
from kalends.cli.reading import json_or_text, read_arguments, read_calendar
from kalends.cli.schedules.applying import apply_all
from kalends.cli.schedules.inspecting import filter_options, show_schedule
from kalends.cli.targets import argument_option, resolve, warn_if_unchecked
from kalends.cli.text import counted
from kalends.cli.times import is_duration, read_duration
from kalends.errors import InvalidInput, StateError
from kalends.model.documents import schedule_from_json, schedule_to_json
from kalends.model.records import Status
from kalends.model.schedule import Schedule

_MOMENTS = ("start", "until", "backfill_from")


@click.command(cls=Command)
@click.argument("key")
@click.option("--task", help="The task that each slot runs.")
@click.option("--entity", help="Or the entity that each slot makes a row of.")
@argument_option
@click.option(
    "--when",
    multiple=True,
    required=True,
    help="A cron line, an RRULE or a calendar's JSON; repeat it for their union.",
)
@click.option("--zone", "-z", help="[default: UTC]")
@click.option("--name", help="A name for people.")
@click.option("--start", metavar="TIME")
@click.option("--until", metavar="TIME")
@click.option("--max-runs", type=int)
@click.option("--exclude", multiple=True, help="A holiday list's name, or an exclusion's JSON.")
@click.option("--misfire", help="fire_once, skip, every_slot, or a policy's JSON.")
@click.option("--overlap", type=click.Choice(["skip", "allow", "wait"]))
@click.option("--jitter", metavar="LENGTH", help="Delay each run by up to this, such as 5m.")
@click.option("--backfill-from", metavar="TIME", help="Owe the slots since then.")
@tenant_option
def put(
    arguments: Sequence[str],
    when: Sequence[str],
    exclude: Sequence[str],
    misfire: str | None,
    **settings: Any,
) -> None:
    """Create a schedule, or replace its whole definition.

    \b
    Examples:
      kalends schedules put nightly --task reports.send --arg account=7 \\
          --when '0 2 * * *' --zone Europe/Stockholm --app reports:app
      kalends schedules put bill --task invoice --when '0 9 L * *' \\
          --misfire every_slot --exclude company
    """
    entry = {
        **settings,
        "arguments": read_arguments(arguments),
        "when": read_calendar(when).to_json(),
        "exclude": [_exclusion(text) for text in exclude],
        "misfire": misfire and json_or_text(misfire),
    }
    desk = Desk(if_missing="create")
    for name in _MOMENTS:
        if entry[name] is not None:
            entry[name] = desk.times(entry["zone"]).day_or_instant(entry[name])
    info = desk.schedules.put(_schedule(desk, entry))
    warn_if_unchecked(desk)
    show_schedule(desk, info)


@click.command(cls=Command)
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--format", type=click.Choice(FORMATS), help="[default: FILE's ending, else toml]")
@filter_options
def export(file: str | None, format: str | None, **filters: Any) -> None:
    """Write definitions for `apply`, to FILE or to standard output.

    Retired schedules are left out, unless --status retired asks for them.

    \b
    Examples:
      kalends schedules export schedules.toml
      kalends schedules export --tenant acme --json
    """
    desk = Desk()
    with working("Exporting"):
        found = list(every(partial(desk.schedules.list, **filters)))
        kept = [info for info in found if filters["status"] or info.status is not Status.RETIRED]
        entries = []
        for info in kept:
            if info.definition is None:
                raise StateError(
                    f"the stored form of {info.key!r} cannot be read: put it again, or delete it"
                )
            entries.append(schedule_to_json(info.definition))
        format = format or format_of(file or "") or ("json" if given(JSON) else "toml")
        document = document_of(entries, format, "schedules").encode()
    if len(kept) < len(found):
        notice(f"Left out {counted(len(found) - len(kept), 'retired schedule')}.")
    if stopped := sum(info.status is not Status.ACTIVE for info in kept):
        notice(f"{stopped:,} not active: a file holds no status, so elsewhere they would start.")
    if file in (None, "-"):
        click.echo(document, nl=False)
        return
    try:
        Path(str(file)).write_bytes(document)
    except OSError as error:
        raise InvalidInput(f"cannot write {file}: {error.strerror}") from None
    report({"count": len(kept)}, f"Wrote {counted(len(kept), 'schedule')} to {file}.")


@click.command(cls=Command)
@file_options
@click.option("--dry-run", is_flag=True, help="Check the file and show the changes; write nothing.")
def apply(file: BinaryIO, format: str | None, dry_run: bool) -> None:
    """Put every schedule of a TOML or JSON file, or none.

    Schedules that the file does not name are left alone. FILE may be - for standard input.

    \b
    Examples:
      kalends schedules apply schedules.toml --dry-run --app reports:app
      kalends schedules export --url $OLD | kalends schedules apply - --url $NEW
    """
    entries = entries_in(file, format, "schedules")
    desk = Desk(if_missing="pretend" if dry_run else "create")
    definitions = []
    with working(f"Applying {counted(len(entries), 'schedule')}"):
        for number, entry in enumerate(entries, 1):
            with naming(file, f"schedule {number}", entry):
                definitions.append(_schedule(desk, entry))
        with naming(file):
            applied = apply_all(desk.core, desk.who, definitions, dry_run=dry_run)
    warn_if_unchecked(desk)
    tally = Counter(each.action for each in applied)
    totals = {action: tally[action] for action in ("created", "edited", "unchanged")}
    if printed_json({"dry_run": dry_run, **totals, "schedules": applied}):
        return
    table(
        ("Tenant", "Key", "Action", "Next", "What"),
        (
            (e.tenant, e.key, Badge(e.action), desk.times(e.zone).show(e.next_at), e.what)
            for e in applied
            if e.action != "unchanged"
        ),
    )
    summary = ", ".join(f"{number:,} {action}" for action, number in totals.items())
    say(f"Dry run, so nothing was written: {summary}." if dry_run else f"Applied: {summary}.")


def _schedule(desk: Desk, entry: dict[str, Any]) -> Schedule:
    """Beyond the JSON form, a time may be local to the schedule's zone, and jitter have a unit."""
    entry = dict(entry)
    for name in _MOMENTS:
        # Only dated times: a file that said "tomorrow" would mean something new each day.
        if isinstance(text := entry.get(name), str) and text[:4].isdecimal():
            entry[name] = desk.times(entry.get("zone")).day_or_instant(text)
    if isinstance(jitter := entry.get("jitter"), str) and is_duration(jitter):
        entry["jitter"] = read_duration(jitter)
    return schedule_from_json(entry, partial(resolve, desk))


def _exclusion(text: str) -> object:
    return json_or_text(text) if text.startswith("{") else {"kind": "holidays", "name": text}


COMMANDS = [put, export, apply]
