"""A `django.tasks` task as Kalends tasks: one for each queue, since a run stores none."""

# Task and TaskResult are generic only in their stubs.
from __future__ import annotations

from dataclasses import replace
from inspect import iscoroutinefunction
from traceback import format_exception
from typing import Any

from asgiref.sync import sync_to_async
from django.tasks import DEFAULT_TASK_QUEUE_NAME, Task, TaskContext, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.tasks.signals import task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json

from kalends.contrib.django.backend import results
from kalends.contrib.django.scheduler import project_scheduler
from kalends.errors import NotFound
from kalends.model.runs import Run
from kalends.tasks.context import Context
from kalends.tasks.signals import Fail

_tasks: dict[str, tuple[Task[..., Any], str]] = {}
"""Each with its queue, by the name of its Kalends task."""


def name_of(task: Task[..., Any], queue: str) -> str:
    return task.module_path if queue == DEFAULT_TASK_QUEUE_NAME else f"{task.module_path}@{queue}"


def task_of(run: Run, backend: str) -> Task[..., Any]:
    if run.task not in _tasks:
        raise NotFound(f"run {run.id} is not of a django.tasks task that this process has")
    task, queue = _tasks[run.task]
    return task.using(queue_name=queue, backend=backend)


def is_known_elsewhere(task: Task[..., Any]) -> bool:
    """Whether the task has been registered, but not for this queue."""
    is_new = name_of(task, task.queue_name) not in _tasks
    return is_new and any(known.func is task.func for known, _ in list(_tasks.values()))


def register(task: Task[..., Any], queue: str, options: dict[str, Any]) -> None:
    def call(ctx: Context, args: list[Any], kwargs: dict[str, Any]) -> None:
        attempt = _Attempt(ctx, task.backend)
        try:
            value = normalize_json(task.func(*attempt.context, *args, **kwargs))
        except BaseException as error:
            attempt.fail(error)
            raise
        attempt.succeed(value)

    async def acall(ctx: Context, args: list[Any], kwargs: dict[str, Any]) -> None:
        attempt = await sync_to_async(_Attempt)(ctx, task.backend)
        try:
            value = normalize_json(await task.func(*attempt.context, *args, **kwargs))
        except BaseException as error:
            await sync_to_async(attempt.fail)(error)
            raise
        await sync_to_async(attempt.succeed)(value)

    name = name_of(task, queue)
    entry = (task, queue)
    if _tasks.setdefault(name, entry) is entry:
        handler = acall if iscoroutinefunction(task.func) else call
        project_scheduler().task(name, queue=queue, **options)(handler)


class _Attempt:
    """Sends Django's signals around one call, and keeps what it returns."""

    def __init__(self, ctx: Context, backend: str) -> None:
        app = project_scheduler()
        self._run = run = app.runs.get(ctx.run_id)
        self._is_last = ctx.attempt >= app.core.tasks[ctx.task].attempts
        self._result = results.result_of(run, task := task_of(run, backend))
        self._sender = type(task.get_backend())
        self.context: list[object] = (
            [TaskContext(task_result=self._result)] if task.takes_context else []
        )
        task_started.send_robust(self._sender, task_result=self._result)

    def succeed(self, value: object) -> None:
        results.keep(self._run, value)
        self._finish(TaskResultStatus.SUCCESSFUL, self._result.errors, value)

    def fail(self, error: BaseException) -> None:
        if self._is_last or isinstance(error, Fail):
            kind = type(error)
            latest = TaskError(
                exception_class_path=f"{kind.__module__}.{kind.__qualname__}",
                traceback="".join(format_exception(error)),
            )
            self._finish(TaskResultStatus.FAILED, [*self._result.errors, latest], None)

    def _finish(self, status: TaskResultStatus, errors: list[TaskError], value: object) -> None:
        ended: TaskResult[..., Any] = replace(
            self._result, status=status, errors=errors, finished_at=timezone.now()
        )
        task_finished.send_robust(self._sender, task_result=results.returning(ended, value))
