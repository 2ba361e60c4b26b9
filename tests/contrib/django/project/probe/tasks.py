from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec

from kalends import Context, Daily, Schedule
from kalends.contrib.django import app
from probe.models import Note, Order

if find_spec("django.tasks"):
    from probe import queued  # noqa: F401


@contextmanager
def scope():
    yield "scoped"


@app.task(attempts=1)
def write(text: str, fails: bool = False):
    Note.objects.create(text=text)
    if fails:
        raise RuntimeError(text)


@app.task(attempts=1, transactional=True)
def write_once(text: str, fails: bool = False):
    write(text, fails)


@app.task(attempts=1)
async def count(ctx: Context, label: str):
    await Note.objects.acreate(text=f"{label} {ctx.scope} {await Note.objects.acount()}")


@app.task
def tick():
    pass


@app.provider("notes")
def an_hour_for_each_note(ask):
    return ask.after + timedelta(hours=Note.objects.count())


@app.provider("async-notes")
async def an_hour_for_each_note_too(ask):
    return ask.after + timedelta(hours=await Note.objects.acount())


orders = app.entity("Order", Order)
flow = app.workflow("ship", tracks=orders, field="state", initial="new", success=["shipped"])


@flow.state("new")
def ship(order: Order):
    return "shipped"


app.declare(Schedule("nightly", tick, Daily("02:00")))
