"""The `kalends` command."""

import click

from kalends.cli.worker import worker


@click.group()
def main() -> None:
    """A durable scheduler for Python applications."""


main.add_command(worker)
