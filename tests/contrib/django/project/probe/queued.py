"""Tasks of django.tasks."""

from django.tasks import task

from probe.models import Note


class Jam(Exception):
    pass


@task
def add(a, b):
    Note.objects.create(text=f"{a}+{b}")
    return {"sum": a + b}


@task(queue_name="mail", takes_context=True)
async def introduce(context):
    return [context.task_result.id, context.attempt, await Note.objects.acount()]


@task
def jam():
    raise Jam("paper")


@task(backend="patient", takes_context=True)
def second_time(context):
    return 1 / (context.attempt - 1)


@task(backend="other")
def stranger():
    pass
