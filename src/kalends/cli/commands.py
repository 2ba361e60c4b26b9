"""The kinds of command and group, and the options that they share."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from kalends.cli.failures import as_sentences
from kalends.errors import did_you_mean


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value not in (None, False):
        context.meta[f"kalends.{parameter.name}"] = value


def _shared(name: str, help: str, **settings: Any) -> click.Option:
    """An option that means the same before the command's name and after it."""
    return click.Option(
        [name], help=help, expose_value=False, is_eager=True, callback=_remember, **settings
    )


URL = _shared("--url", "The database.  [env: KALENDS_URL]", metavar="URL")
APP = _shared(
    "--app",
    "The application: its database, tasks and providers.  [env: KALENDS_APP]",
    metavar="MODULE:APP",
)
JSON = _shared("--json", "Print JSON.", is_flag=True)

tenant_option = click.option("--tenant", default="", help="The tenant that the key belongs to.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first on a terminal.")


def given(option: click.Option) -> Any:
    """The value of a shared option, wherever on the line it was."""
    return click.get_current_context().meta.get(f"kalends.{option.name}")


class Command(click.Command):
    """A command that uses the database."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += [URL, APP, JSON]


class Group(Command, click.Group):
    command_class = Command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            hint = did_you_mean(args[0], names) or f"; choose from {', '.join(names)}"
            ctx.fail(f"there is no command {args[0]!r}{hint}")
        return super().resolve_command(ctx, args)


class LazyGroup(Group):
    """Imports a command, from the module of its name, only to run it."""

    def __init__(self, *args: Any, summaries: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._summaries = summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        module = import_module(f"kalends.cli.{cmd_name}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with as_sentences(ctx):
            return super().invoke(ctx)
