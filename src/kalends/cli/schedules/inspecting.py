"""The commands that read schedules."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

from kalends.cli.commands import Command, tenant_option
from kalends.cli.desk import Desk, paged, paging_options
from kalends.cli.output import Badge, fields, printed_json, report, table
from kalends.errors import NotFound
from kalends.model.documents import schedule_to_json
from kalends.model.records import Occurrence, Outcome, ScheduleInfo, Status


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--tenant", help="Only this tenant's.  [default: all]"),
        click.option("--search", metavar="TEXT", help="Only those with this in key or name."),
        click.option("--prefix", help="Only those whose key starts with this."),
        click.option("--task", help="Only those that run this task."),
        click.option("--status", type=click.Choice([each.value for each in Status])),
    ):
        command = option(command)
    return command


@click.command("list", cls=Command)
@filter_options
@click.option("--after", metavar="KEY", help="Go on from this schedule of --tenant.")
@paging_options
def list_(after: str | None, limit: int, everything: bool, **filters: Any) -> None:
    """List schedules, by tenant and key.

    \b
    Examples:
      kalends schedules list --status paused
      kalends schedules list --prefix invoice: --all --json
    """
    desk = Desk()
    found = paged(partial(desk.schedules.list, **filters), after, limit, everything)
    if printed_json(found):
        return
    table(
        ("Tenant", "Key", "Status", "When", "Next", "Runs", "Note"),
        (
            (
                *(info.tenant, info.key, Badge(info.status)),
                info.definition and info.definition.when,
                *(desk.times_of(info).show(info.next_at), info.runs_created, info.note),
            )
            for info in found
        ),
        if_empty="No schedules match.",
    )


@click.command(cls=Command)
@filter_options
def count(**filters: Any) -> None:
    """Count schedules.

    \b
    Example:
      kalends schedules count --status halted
    """
    number = Desk().schedules.count(**filters)
    report({"count": number}, str(number))


@click.command(cls=Command)
@click.argument("key")
@tenant_option
def get(key: str, tenant: str) -> None:
    """Show a schedule's definition and status.

    \b
    Example:
      kalends schedules get nightly
    """
    desk = Desk()
    show_schedule(desk, desk.schedule(key, tenant))


@click.command(cls=Command)
@click.argument("key")
@click.option("-n", "--count", default=10, show_default=True)
@tenant_option
def preview(key: str, count: int, tenant: str) -> None:
    """List the next slots, with the excluded ones marked.

    \b
    Example:
      kalends schedules preview nightly -n 30
    """
    desk = Desk()
    times = desk.times_of(desk.schedule(key, tenant))
    slots = desk.schedules.preview(key, count, tenant=tenant)
    if printed_json(slots):
        return
    table(
        ("Day", "Slot", "Will be", "Reason", "Deferred to"),
        (
            (
                *(f"{slot.at.astimezone(times.zone):%a}", times.show(slot.at)),
                Badge("deferred" if slot.deferred_to else "skipped") if slot.excluded else None,
                *(slot.reason, times.show(slot.deferred_to)),
            )
            for slot in slots
        ),
        if_empty="It has no slot left.",
    )


@click.command(cls=Command)
@click.argument("key", required=False)
@click.option("--since", metavar="TIME", help="From this slot or day.")
@click.option("--until", metavar="TIME", help="To this slot or day, included.")
@click.option("--outcome", type=click.Choice([each.value for each in Outcome]))
@click.option("--tenant", help="The tenant that the key belongs to; without a key, a filter.")
@click.option("--after", type=int, metavar="ID", help="Go on from this entry.")
@paging_options
def history(
    key: str | None,
    since: str | None,
    until: str | None,
    outcome: str | None,
    tenant: str | None,
    after: int | None,
    limit: int,
    everything: bool,
) -> None:
    """Show the log of one schedule, or of all, newest slot first.

    \b
    Examples:
      kalends schedules history nightly --since '7d ago'
      kalends schedules history --outcome skipped --since yesterday
    """
    desk = Desk()
    if key is not None:
        _expect_records(desk, key, tenant or "")
    times = desk.times(desk.zone_of(key, tenant or ""))
    fetch = partial(
        desk.schedules.history,
        key,
        since=None if since is None else times.instant(since),
        until=None if until is None else times.last_instant(until),
        outcome=outcome,
        tenant=tenant,
    )
    entries = paged(fetch, after, limit, everything)
    if not printed_json(entries):
        show_entries(desk, entries, with_keys=key is None)


@click.command(cls=Command)
@click.argument("key")
@tenant_option
@click.option("--after", type=int, metavar="ID", help="Go on from this change.")
@paging_options
def changes(key: str, tenant: str, after: int | None, limit: int, everything: bool) -> None:
    """Show who changed a schedule, when and how, newest first.

    \b
    Example:
      kalends schedules changes nightly
    """
    desk = Desk()
    _expect_records(desk, key, tenant)
    found = paged(partial(desk.schedules.changes, key, tenant=tenant), after, limit, everything)
    if not printed_json(found):
        show = desk.times(desk.zone_of(key, tenant)).show
        table(
            ("Id", "When", "Who", "Action", "What"),
            ((each.id, show(each.at), each.who, each.action, each.what) for each in found),
            if_empty="No changes are on record.",
        )


def show_schedule(desk: Desk, info: ScheduleInfo) -> None:
    if printed_json(info):
        return
    show, defined = desk.times_of(info).show, {}
    if schedule := info.definition:
        written = schedule_to_json(schedule)
        defined = {
            "Name": schedule.name,
            "Target": schedule.target,
            "When": schedule.when,
            "Zone": schedule.zone,
            "Start": written.get("start"),
            "Until": written.get("until"),
            "Max runs": schedule.max_runs,
            "Except": "; ".join(map(str, schedule.exclude)),
            "Misfire": _policy(**written.get("misfire", {"kind": "fire_once"})),
            "Overlap": schedule.overlap,
            "Jitter": schedule.jitter,
            "Backfill from": written.get("backfill_from"),
        }
    fields(
        {
            "Key": info.key,
            "Tenant": info.tenant,
            **defined,
            "Declared": "in code" if info.declared else None,
            "Status": Badge(info.status),
            "Note": info.note,
            "Next": show(info.next_at),
            "Last": show(info.last_at),
            "Runs": info.runs_created,
        }
    )


def show_entries(desk: Desk, entries: Iterable[Occurrence], *, with_keys: bool = False) -> None:
    table(
        ("Id", "Tenant", "Schedule", "Slot", "Outcome", "Reason", "Slots", "Work", "Note"),
        (
            (
                entry.id,
                *((entry.tenant, entry.schedule_key) if with_keys else (None, None)),
                desk.times(desk.zone_of(entry.schedule_key, entry.tenant)).show(entry.due_at),
                Badge(entry.outcome),
                "manual" if entry.manual else entry.reason,
                f"{1 + entry.coalesced:,}{'' if entry.exact else '+'}" if entry.coalesced else None,
                work_of(entry),
                entry.note,
            )
            for entry in entries
        ),
        if_empty="No entries match.",
    )


def work_of(entry: Occurrence) -> str | None:
    if entry.row is not None:
        return f"row {entry.row}"
    return f"run {entry.run_id}" if entry.run_id else None


def _policy(kind: str, **options: object) -> str:
    return ", ".join([kind, *(f"{name} {value}" for name, value in options.items())])


def _expect_records(desk: Desk, key: str, tenant: str) -> None:
    """A deleted schedule still has records. For a key with none, suggest another."""
    try:
        desk.schedules.changes(key, tenant=tenant, limit=1)
    except NotFound:
        desk.schedule(key, tenant)


COMMANDS = [list_, count, get, preview, history, changes]
