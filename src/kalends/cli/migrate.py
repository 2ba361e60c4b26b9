"""`kalends migrate`."""

import click

from kalends.cli.commands import URL, Command, given
from kalends.cli.loading import find_app
from kalends.cli.output import printed_json, report, working
from kalends.cli.schema import version_at
from kalends.db.address import parse_url
from kalends.db.database import Database
from kalends.store.migrations import Migrations, statements
from kalends.store.schema import STEPS


@click.command(cls=Command)
@click.option("--sql", is_flag=True, help="Print the statements, and change nothing.")
@click.option(
    "--from-version",
    type=click.IntRange(0, len(STEPS)),
    help="With --sql: start from this version (0 is an empty database) and do not connect.",
)
def migrate(sql: bool, from_version: int | None) -> None:
    """Create or upgrade the kalends_ tables.

    Kalends does this by itself on first use, unless the application has Scheduler(migrate=False).

    \b
    Examples:
      kalends migrate --url postgresql://admin@localhost/shop
      kalends migrate --sql > upgrade.sql
      kalends migrate --sql --from-version 0 --url postgresql://
    """
    if from_version is not None and not sql:
        raise click.UsageError("--from-version goes with --sql")
    app = find_app()
    address = app.core.db.address if app else parse_url(given(URL))
    db = Database(address, Migrations())
    click.get_current_context().call_on_close(db.close)
    version = version_at(address, may_be_older=True) if from_version is None else from_version
    versions = {"database": str(address), "from_version": version, "to_version": len(STEPS)}
    if sql:
        needed = statements(db.dialect, version)
        if not printed_json({**versions, "statements": needed}):
            script = ";\n".join(["BEGIN", *needed, "COMMIT;"])
            click.echo(script if needed else f"-- The schema is at version {version}, the latest.")
        return
    with working("Migrating"):
        db.prepare()
    done = "was already at" if version == len(STEPS) else f"went from version {version} to"
    report(versions, f"The schema of {address} {done} version {len(STEPS)}.")
