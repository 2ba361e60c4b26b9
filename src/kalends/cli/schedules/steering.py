"""The commands that pause, resume, move, run and end schedules."""

from collections.abc import Callable, Sequence

import click

from kalends.cli.commands import Command, tenant_option, yes_option
from kalends.cli.desk import Desk
from kalends.cli.output import confirm, report, working
from kalends.cli.reading import read_calendar
from kalends.cli.schedules.inspecting import work_of
from kalends.cli.text import counted
from kalends.model.records import Rearmed
from kalends.model.runs import Run
from kalends.operations.steering import BacklogChoice, Mode

_reason_option = click.option("--reason", default="", help="Shown with the schedule, and recorded.")
_backlog_option = click.option(
    "--backlog",
    type=click.Choice(["keep", "drop"]),
    help="Hand the owed slots to the misfire policy, or log them as skipped.  "
    "[default: drop after a pause, unless it catches up; else keep]",
)


def _selection_options(command: Callable[..., None]) -> Callable[..., None]:
    prefix = click.option("--prefix", help="Those whose key starts with this.")
    return prefix(click.option("--tenant", default="", help="This tenant's.")(command))


@click.command(cls=Command)
@click.argument("key")
@_reason_option
@tenant_option
def pause(key: str, reason: str, tenant: str) -> None:
    """Stop producing until `resume`.

    \b
    Example:
      kalends schedules pause nightly --reason 'Warehouse migration'
    """
    report(_desk_with(key, tenant).schedules.pause(key, reason, tenant=tenant), f"Paused {key}.")


@click.command(cls=Command)
@click.argument("key")
@_backlog_option
@tenant_option
def resume(key: str, backlog: BacklogChoice | None, tenant: str) -> None:
    """End a pause, a halt or a failure.

    \b
    Example:
      kalends schedules resume invoices --backlog keep
    """
    desk = _desk_with(key, tenant)
    rearmed = desk.schedules.resume(key, backlog=backlog, tenant=tenant)
    _report_rearmed(desk, "Resumed", key, tenant, rearmed)


@click.command(cls=Command)
@click.argument("key")
@click.argument("when", nargs=-1, required=True)
@click.option("--zone", "-z", help="Change the zone too.")
@click.option(
    "--mode",
    type=click.Choice(["from_now", "rebase"]),
    help="Ignore the current day, week, month or year, or insist on keeping its count of slots.",
)
@tenant_option
def reschedule(
    key: str, when: Sequence[str], zone: str | None, mode: Mode | None, tenant: str
) -> None:
    """Change the calendar, and discard the backlog.

    Each WHEN is a cron line, an RRULE or a calendar's JSON.

    \b
    Examples:
      kalends schedules reschedule nightly '0 3 * * *'
      kalends schedules reschedule bill '{"kind": "monthly", "days": 15, "at": "09:00"}'
    """
    desk = _desk_with(key, tenant)
    calendar = read_calendar(when)
    rearmed = desk.schedules.reschedule(key, calendar, zone=zone, mode=mode, tenant=tenant)
    _report_rearmed(desk, "Rescheduled", key, tenant, rearmed)


@click.command(cls=Command)
@click.argument("key")
@tenant_option
def reevaluate(key: str, tenant: str) -> None:
    """Ask the calendar again from now, and discard the backlog.

    \b
    Example:
      kalends schedules reevaluate reminder --app billing:app
    """
    desk = _desk_with(key, tenant)
    _report_rearmed(
        desk, "Re-evaluated", key, tenant, desk.schedules.reevaluate(key, tenant=tenant)
    )


@click.command(cls=Command)
@click.argument("key")
@tenant_option
def trigger(key: str, tenant: str) -> None:
    """Produce once, now. The coming slots stay as they are.

    \b
    Example:
      kalends schedules trigger nightly
    """
    made = _desk_with(key, tenant).schedules.trigger(key, tenant=tenant)
    work = f"run {made.id}" if isinstance(made, Run) else work_of(made) or "a row"
    report(made, f"Triggered {key}, which produced {work}.")


@click.command(cls=Command)
@click.argument("key")
@click.argument("start")
@click.argument("end")
@click.option("--force", is_flag=True, help="Even where the log was pruned: slots may run again.")
@tenant_option
def backfill(key: str, start: str, end: str, force: bool, tenant: str) -> None:
    """Produce each past slot from START to END that has no work of its own.

    Both ends are included, and a bare date is the whole day.

    \b
    Example:
      kalends schedules backfill nightly 2027-03-01 yesterday
    """
    desk = Desk()
    times = desk.times_of(desk.schedule(key, tenant))
    first, last = times.day_or_instant(start), times.day_or_instant(end)
    with working(f"Backfilling {key}"):
        made = desk.schedules.backfill(key, first, last, force=force, tenant=tenant)
    report(made, f"Backfilled {counted(len(made), 'slot')} of {key}.")


@click.command(cls=Command)
@click.argument("key")
@tenant_option
@yes_option
def retire(key: str, tenant: str, yes: bool) -> None:
    """End a schedule for good, and cancel its unstarted runs.

    \b
    Example:
      kalends schedules retire trial:acme
    """
    desk = _desk_with(key, tenant)
    confirm(f"Retire {key} for good?", yes)
    report(desk.schedules.retire(key, tenant=tenant), f"Retired {key}.")


@click.command(cls=Command)
@click.argument("key")
@tenant_option
@yes_option
def delete(key: str, tenant: str, yes: bool) -> None:
    """Remove a schedule, and cancel its unstarted runs. Its log stays.

    \b
    Example:
      kalends schedules delete trial:acme --yes
    """
    desk = _desk_with(key, tenant)
    confirm(f"Delete {key}?", yes)
    desk.schedules.delete(key, tenant=tenant)
    report({"deleted": key}, f"Deleted {key}.")


@click.command("pause-many", cls=Command)
@_selection_options
@_reason_option
def pause_many(prefix: str | None, tenant: str, reason: str) -> None:
    """Pause a tenant's schedules, or those with a key prefix.

    \b
    Example:
      kalends schedules pause-many --tenant acme --reason Unpaid
    """
    desk = Desk()
    with working("Pausing"):
        number = desk.schedules.pause_many(reason, tenant=tenant, prefix=prefix)
    _report_many("Paused", number)


@click.command("resume-many", cls=Command)
@_selection_options
@_backlog_option
def resume_many(prefix: str | None, tenant: str, backlog: BacklogChoice | None) -> None:
    """Resume a tenant's schedules, or those with a key prefix.

    \b
    Example:
      kalends schedules resume-many --tenant acme
    """
    desk = Desk()
    with working("Resuming"):
        number = desk.schedules.resume_many(backlog=backlog, tenant=tenant, prefix=prefix)
    _report_many("Resumed", number)


@click.command("delete-many", cls=Command)
@_selection_options
@yes_option
def delete_many(prefix: str | None, tenant: str, yes: bool) -> None:
    """Delete a tenant's schedules, or those with a key prefix.

    \b
    Example:
      kalends schedules delete-many --prefix trial:
    """
    desk = Desk()
    if prefix or tenant:
        matching = desk.schedules.count(tenant=tenant, prefix=prefix)
        confirm(f"Delete {counted(matching, 'schedule')}?", yes)
    with working("Deleting"):
        number = desk.schedules.delete_many(tenant=tenant, prefix=prefix)
    _report_many("Deleted", number)


def _desk_with(key: str, tenant: str) -> Desk:
    desk = Desk()
    desk.schedule(key, tenant)
    return desk


def _report_rearmed(desk: Desk, done: str, key: str, tenant: str, rearmed: Rearmed) -> None:
    next_at = desk.times(desk.zone_of(key, tenant)).show(rearmed.next_at)
    sentence = f"{done} {key}. " + (
        f"Its next slot is {next_at}." if next_at else "No slot is left."
    )
    if rearmed.discarded:
        bound = "" if rearmed.exact else "at least "
        sentence += f" Discarded {bound}{counted(rearmed.discarded, 'owed slot')}."
    report(rearmed, sentence)


def _report_many(done: str, number: int) -> None:
    report({"count": number}, f"{done} {counted(number, 'schedule')}.")


COMMANDS = [
    *(pause, resume, reschedule, reevaluate, trigger, backfill, retire, delete),
    *(pause_many, resume_many, delete_many),
]
