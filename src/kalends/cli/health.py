"""`kalends health`."""

from datetime import timedelta

import click

from kalends.cli.commands import Command
from kalends.cli.desk import Desk
from kalends.cli.failures import Exit
from kalends.cli.output import Badge, fields, printed_json, say
from kalends.cli.times import read_duration
from kalends.model.health import Health
from kalends.operations import health as operation


@click.command(cls=Command)
@click.argument("reference", required=False, metavar="[MODULE:APP]")
@click.option(
    "--max-lateness",
    default=f"{operation.MAX_LATENESS.total_seconds():g}s",
    show_default=True,
    metavar="LENGTH",
    help="How long due work may wait, such as 90s or 15m.",
)
@click.option("--tenant", help="Judge only this tenant's work, and not the workers.")
def health(reference: str | None, max_lateness: str, tenant: str | None) -> None:
    """Exit with 1 if no worker is making progress, a handler is stuck, or due work is too late.

    \b
    Examples:
      kalends health
      kalends health --max-lateness 15m --json
    """
    core = Desk(reference).core
    found = operation.health(core, max_lateness=read_duration(max_lateness), tenant=tenant)
    if not printed_json(found):
        _show(found)
    if not found.ok:
        click.get_current_context().exit(Exit.PROBLEMS_FOUND)


def _show(found: Health) -> None:
    workers = f"{found.live_workers} live, {found.progressing_workers} making progress"
    runs = f"{found.due_runs:,} due, {found.running_runs:,} running, {found.failed_runs:,} failed"
    fields(
        {
            "Health": Badge("healthy" if found.ok else "unhealthy"),
            "Workers": None if found.live_workers is None else workers,
            "Runs": runs if found.exact else f"at least {runs}",
            "Lateness": f"runs {_length(found.run_lateness)}, "
            f"schedules {_length(found.schedule_lateness)}",
        }
    )
    for severity, sentences in (("error", found.problems), ("warning", found.warnings)):
        for sentence in sentences:
            say(Badge(severity), "-", sentence)


def _length(span: timedelta) -> str:
    return str(timedelta(seconds=round(span.total_seconds())))
