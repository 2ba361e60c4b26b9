"""The `kalends` command.

Another program can run it on a Scheduler of its own: `main.main(arguments, obj=scheduler)`.
"""

import click

from kalends.cli.commands import LazyGroup

_SUMMARIES = {
    "worker": "Produce and execute an application's runs.",
    "next": "Explain a cron line or an RRULE, and list its next slots.",
    "why": "Say what became of a schedule's slot.",
    "schedules": "Inspect, define and steer schedules.",
    "runs": "Inspect, add, cancel and retry runs.",
    "holidays": "Keep lists of holidays in the database.",
    "health": "Fail if no worker makes progress, or work is too late.",
    "check": "Before a deploy, find stored rows that this code could not run.",
    "migrate": "Create or upgrade the tables, or print the SQL.",
    "web": "Serve the dashboard and the HTTP API.",
    "demo": "Open the dashboard on live sample data.",
}

_EPILOG = """\b
Examples:
  kalends worker reports:app
  kalends next '0 9 * * MON-FRI' --zone Europe/Berlin
  kalends why nightly yesterday
  kalends runs list --state failed --json

\b
Exit codes:
  0  done
  1  health or check found a problem, or you stopped the command
  2  a mistake in the command, a file or the application
  3  no such schedule, run or list
  4  refused: the key is taken, or the state forbids it
  5  the database or a provider did not answer, or there is no database
"""


@click.group(
    "kalends",
    cls=LazyGroup,
    summaries=_SUMMARIES,
    epilog=_EPILOG,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kalends", message="kalends %(version)s")
def main() -> None:
    """A durable scheduler for Python applications."""
