"""`kalends demo`."""

import logging
import signal
import sys
from contextlib import closing
from tempfile import TemporaryDirectory

import click

from kalends.cli.commands import JSON
from kalends.cli.output import report, working
from kalends.cli.web import port_option


@click.command(params=[JSON])
@port_option
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def demo(port: int, no_browser: bool) -> None:
    """Open the dashboard on a sample company's schedules, with a worker running them.

    Change whatever you like: it all lives in a temporary file, which goes when you press Ctrl-C.

    \b
    Examples:
      kalends demo
      kalends demo --port 9000 --no-browser
    """
    from kalends.web import tour
    from kalends.web.standalone import Standalone

    # Its failures are on purpose, and are there to be found in the dashboard.
    logging.getLogger("kalends").setLevel(logging.CRITICAL)
    _leave_tidily_on_signals()
    with TemporaryDirectory(prefix="kalends-demo-") as folder:
        url = f"sqlite:///{folder}/demo.db"
        with closing(tour.sample_app(url)) as app:
            server = Standalone(app, port=port, who="you", allow_changes=True)
            with working("Living through the last few months"):
                tour.make_history(url)
            with app.running(grace=1):
                document = {"url": server.address, "token": server.token}
                report(document, f"The demo is at {server.address}")
                if sys.stdout.isatty() and not no_browser:
                    click.launch(server.address)
                server.serve()


def _leave_tidily_on_signals() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
