"""`kalends schedules`."""

import click

from kalends.cli.commands import Group
from kalends.cli.schedules import defining, inspecting, steering


@click.group(cls=Group, commands=[*inspecting.COMMANDS, *defining.COMMANDS, *steering.COMMANDS])
def schedules() -> None:
    """Inspect, define and steer schedules.

    Times are shown in each schedule's zone, and a time with no offset is read in it.

    \b
    Examples:
      kalends schedules list --status halted
      kalends schedules history nightly --since yesterday
      kalends schedules pause nightly --reason 'Warehouse migration'
      kalends schedules apply schedules.toml --dry-run
    """
