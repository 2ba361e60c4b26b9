"""`manage.py kalends ...`: the `kalends` command, on the project's Scheduler."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.db import connections

from kalends.cli import main
from kalends.contrib.django.scheduler import project_scheduler


class Command(BaseCommand):
    help = "Run a worker, or inspect and change schedules and runs."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def print_help(self, prog_name: str, subcommand: str) -> None:
        self.handle("--help")

    def run_from_argv(self, argv: list[str]) -> None:
        # manage.py has already acted on these two. All else is for the command itself.
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--settings")
        parser.add_argument("--pythonpath")
        connections.close_all()  # Worker processes must not inherit any.
        self.handle(*parser.parse_known_args(argv[2:])[1])

    def handle(self, *args: str, **options: Any) -> None:
        with redirect_stdout(options.get("stdout") or sys.stdout):
            try:
                main.main(args, "manage.py kalends", obj=project_scheduler())
            except SystemExit as end:
                if end.code:
                    raise
