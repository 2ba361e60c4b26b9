"""A worker that kills itself just after the call named by DIE_AFTER."""

import os
import signal
from pkgutil import resolve_name

from kalends import Scheduler
from tests.entities.books import register


def define(app, kind, url):
    bills = register(app, kind, url)
    flow = app.workflow("bill", tracks=bills, field="state", initial="new", success="done")

    @flow.state("new")
    def new(item, ctx):
        item.charges += 1
        app.runs.add(receipt, tx=ctx.tx)
        mid_body()
        return "done"

    @app.task
    def receipt():
        pass

    return bills


def mid_body():
    pass


def die_after(point):
    owner, _, name = point.rpartition(".")
    holder = resolve_name(owner)
    original = getattr(holder, name)

    def fatal(*args, **kwargs):
        # Rounds that have nothing to write make some of these calls too.
        result = original(*args, **kwargs)
        if [] not in args:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(holder, name, fatal)


if "DIE_AFTER" in os.environ:
    app = Scheduler(lease=1)
    define(app, os.environ["KIND"], os.environ["KALENDS_URL"])
    die_after(os.environ["DIE_AFTER"])
