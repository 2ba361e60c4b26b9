"""`kalends worker`."""

import os

import click

from kalends.app.running import run_until_signalled
from kalends.cli.commands import JSON, Command, given
from kalends.cli.loading import load_app
from kalends.cli.logs import LEVELS, set_up_logging, standalone_logger
from kalends.cli.times import read_duration
from kalends.worker.worker import BATCH, CONCURRENCY, GRACE_SECONDS, Worker


@click.command(cls=Command, context_settings={"show_default": True})
@click.argument("reference", required=False, metavar="MODULE:APP")
@click.option("--queues", metavar="A,B", help="Serve only these queues.")
@click.option(
    "--concurrency", type=int, help=f"Handlers at once in each queue.  [default: {CONCURRENCY}]"
)
@click.option("--batch", default=BATCH, help="The most runs in one claim.")
@click.option(
    "--processes",
    default=1,
    type=click.IntRange(1, 1_000),
    help="Above 1, a parent keeps that many worker processes going.",
)
@click.option(
    "--grace",
    default=f"{GRACE_SECONDS:g}s",
    metavar="LENGTH",
    help="How long handlers get to end after SIGTERM.",
)
@click.option("--log-level", default="info", type=click.Choice(LEVELS, case_sensitive=False))
def worker(
    reference: str | None,
    queues: str | None,
    concurrency: int | None,
    batch: int,
    processes: int,
    grace: str,
    log_level: str,
) -> None:
    """Produce and execute the application's runs, until SIGTERM or Ctrl-C.

    Start as many as needed, on any machines. The first signal stops claiming and lets handlers
    end; a second hands their runs back at once. With --json, each line of the log is JSON.

    \b
    Examples:
      kalends worker reports:app
      kalends worker reports:app --queues mail,pdf --concurrency 50
      kalends worker reports:app --processes 4 --json
    """
    names = None if queues is None else [name.strip() for name in queues.split(",")]
    seconds, as_json = read_duration(grace).total_seconds(), bool(given(JSON))

    def make_worker() -> Worker:
        app = load_app(reference)
        set_up_logging(log_level, as_json=as_json)
        return Worker(app.core, queues=names, concurrency=concurrency, batch=batch, grace=seconds)

    if processes == 1:
        run_until_signalled(make_worker())
        return
    if not hasattr(os, "fork"):
        raise click.UsageError("--processes needs fork: on this system, start several workers")
    from kalends.cli.supervisor import Supervisor

    log = standalone_logger("kalends.supervisor", log_level, as_json=as_json)
    click.get_current_context().exit(Supervisor(make_worker, processes, seconds, log).run())
