"""`kalends web`."""

import os

import click

from kalends.cli.commands import Command
from kalends.cli.desk import Desk
from kalends.cli.output import report

port_option = click.option(
    "--port",
    default=8377,
    type=click.IntRange(0, 65_535),
    show_default=True,
    help="0 takes any free port.",
)


@click.command(cls=Command)
@click.argument("reference", required=False, metavar="MODULE:APP")
@port_option
@click.option("--allow-changes", is_flag=True, help="Allow pausing, editing, retrying and so on.")
def web(reference: str | None, port: int, allow_changes: bool) -> None:
    """Serve the dashboard and the HTTP API on this machine, read-only unless told otherwise.

    It listens on loopback, and prints an address that holds its token. The token is new each
    time, unless KALENDS_WEB_TOKEN gives one.

    \b
    Examples:
      kalends web reports:app
      kalends web reports:app --allow-changes --port 9000
      kalends web --url postgresql://db.internal/billing
    """
    from kalends.web.standalone import Standalone

    desk, token = Desk(reference), os.environ.get("KALENDS_WEB_TOKEN")
    server = Standalone(desk.app, port=port, who=desk.who, allow_changes=allow_changes, token=token)
    mode = "allows changes" if allow_changes else "is read-only"
    report(
        {"url": server.address, "token": server.token, "allow_changes": allow_changes},
        f"The dashboard {mode}, at {server.address}",
    )
    server.serve()
