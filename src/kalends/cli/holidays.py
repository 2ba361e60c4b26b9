"""`kalends holidays`."""

from collections.abc import Mapping
from datetime import date, datetime

import click

from kalends.cli.commands import Group, tenant_option
from kalends.cli.desk import Desk
from kalends.cli.output import printed_json, report, say, table, working
from kalends.cli.text import counted


@click.group(cls=Group)
def holidays() -> None:
    """Holiday lists kept in the database. An edit re-arms the schedules that use the list.

    \b
    Examples:
      kalends holidays load company closures.csv --day-first
      kalends holidays add company 2027-12-24 'Christmas Eve'
      kalends holidays dates company 2027
    """


@holidays.command("list")
@tenant_option
def list_(tenant: str) -> None:
    """List the lists, and how far each reaches.

    \b
    Example:
      kalends holidays list --tenant acme
    """
    lists = Desk().holidays
    days = {name: lists.dates(name, tenant=tenant) for name in lists.names(tenant=tenant)}
    rows = [
        {
            "name": name,
            "days": len(dates),
            "first": min(dates, default=None),
            "last": max(dates, default=None),
        }
        for name, dates in days.items()
    ]
    if not printed_json(rows):
        cells = (list(row.values()) for row in rows)
        table(("List", "Days", "First", "Last"), cells, if_empty="There are no holiday lists.")


@holidays.command()
@click.argument("name")
@click.argument("year", type=int, required=False)
@tenant_option
def dates(name: str, year: int | None, tenant: str) -> None:
    """Show a list's days: all, or those of one year.

    \b
    Example:
      kalends holidays dates company 2027
    """
    days = Desk().holidays.labels(name, year, tenant=tenant)
    if not printed_json(_documents(days)):
        _show(days, if_empty="It has no such days.")


@holidays.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--match", metavar="PATTERN", help="Keep only the labels that fit this expression.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2027.")
@tenant_option
def load(name: str, file: str, match: str | None, day_first: bool | None, tenant: str) -> None:
    """Add the days of an .ics or CSV file to a list, all or none, and show the new ones.

    \b
    Examples:
      kalends holidays load company closures.csv --day-first
      kalends holidays load federal us.ics --match 'Thanksgiving|Christmas'
    """
    desk = Desk(if_missing="create")
    with working(f"Loading {file}"):
        added = desk.holidays.load(name, file, match=match, day_first=day_first, tenant=tenant)
    if not printed_json(_documents(added)):
        _show(added)
        say(f"Added {counted(len(added), 'day')} to {name}.")


@holidays.command()
@click.argument("name")
@click.argument("day", type=click.DateTime(["%Y-%m-%d"]), metavar="DAY")
@click.argument("label", default="")
@tenant_option
def add(name: str, day: datetime, label: str, tenant: str) -> None:
    """Add a day, making the list if there is none.

    \b
    Example:
      kalends holidays add company 2027-12-24 'Christmas Eve'
    """
    Desk(if_missing="create").holidays.add(name, day.date(), label, tenant=tenant)
    report({"day": day.date(), "label": label}, f"Added {day.date()} to {name}.")


@holidays.command()
@click.argument("name")
@click.argument("day", type=click.DateTime(["%Y-%m-%d"]), metavar="DAY")
@tenant_option
def remove(name: str, day: datetime, tenant: str) -> None:
    """Take a day off a list.

    \b
    Example:
      kalends holidays remove company 2027-12-24
    """
    lists = Desk().holidays
    lists.dates(name, tenant=tenant)  # Its error suggests the list that was meant.
    lists.remove(name, day.date(), tenant=tenant)
    report({"removed": day.date()}, f"Removed {day.date()} from {name}.")


def _documents(days: Mapping[date, str]) -> list[dict[str, object]]:
    return [{"day": day, "label": label} for day, label in days.items()]


def _show(days: Mapping[date, str], if_empty: str = "") -> None:
    rows = ((f"{day:%a}", day, label) for day, label in days.items())
    table(("Day", "Date", "Label"), rows, if_empty=if_empty)
