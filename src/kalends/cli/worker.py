"""`kalends worker`."""

import logging

import click

from kalends.cli.loading import load_app
from kalends.errors import KalendsError
from kalends.worker.worker import BATCH, CONCURRENCY, GRACE_SECONDS


@click.command()
@click.argument("app")
@click.option("--queues", help="Serve only these queues, separated by commas.")
@click.option("--concurrency", default=CONCURRENCY, help="Handlers at once in each queue.")
@click.option("--batch", default=BATCH, help="The most runs in one claim.")
@click.option("--grace", default=GRACE_SECONDS, help="Seconds for handlers to end on SIGTERM.")
def worker(app: str, queues: str | None, concurrency: int, batch: int, grace: float) -> None:
    """Run the schedules and runs of APP, given as module:app."""
    scheduler = load_app(app)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    names = queues.split(",") if queues else None
    try:
        scheduler.run(queues=names, concurrency=concurrency, batch=batch, grace=grace)
    except KalendsError as error:
        raise click.ClickException(str(error)) from error
