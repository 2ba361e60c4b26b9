"""`kalends check`."""

import click

from kalends.cli.commands import Command
from kalends.cli.desk import Desk
from kalends.cli.failures import Exit
from kalends.cli.output import Badge, printed_json, say, working
from kalends.cli.text import counted
from kalends.model.health import Finding
from kalends.operations import checking


@click.command(cls=Command)
@click.argument("reference", required=False, metavar="MODULE:APP")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(reference: str | None, strict: bool) -> None:
    """Exit with 1 if the database holds schedules or runs that this code could not run.

    Run it with the new code against the live database, before a deploy. It changes nothing.

    \b
    Examples:
      kalends check reports:app
      kalends check reports:app --strict --json
    """
    desk = Desk(reference, needs_code=True, if_missing="create")
    if desk.is_new:  # Nothing is read, so nothing is created.
        doubt = f"{desk.core.db.address} has no Kalends tables: is this the first deploy?"
        findings = [Finding("warning", "no_tables", "", doubt)]
    else:
        with working("Checking schedules and runs"):
            findings = checking.check(desk.core)
    errors = sum(finding.severity == "error" for finding in findings)
    ok = not (findings if strict else errors)
    if not printed_json({"ok": ok, "findings": findings}):
        for finding in findings:
            say(Badge(finding.severity), "-", finding)
        tally = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}."
        say(tally if findings else "This code can run everything that is stored.")
    if not ok:
        click.get_current_context().exit(Exit.PROBLEMS_FOUND)
