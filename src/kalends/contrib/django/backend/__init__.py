"""A backend for `django.tasks`, which Django has from 6.0."""

# Task and TaskResult are generic only in their stubs.
from __future__ import annotations

import sys
from datetime import datetime
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.tasks import Task, TaskResult
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone
from django.utils.json import normalize_json

from kalends.contrib.django.backend import handlers, results
from kalends.contrib.django.scheduler import project_scheduler
from kalends.errors import InvalidInput, NotFound
from kalends.model.targets import Target

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = ("attempts", "backoff", "timeout")


class KalendsBackend(BaseTaskBackend):
    supports_defer = True
    supports_async_task = True
    supports_get_result = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        for name in sorted(self.options.keys() - _OPTIONS):
            raise ImproperlyConfigured(
                f"TASKS[{alias!r}] has no option {name!r}: it takes {', '.join(_OPTIONS)}"
            )

    def validate_task(self, task: Task[..., Any]) -> None:
        """Django calls this as each task is defined, which is how a worker comes to have it."""
        super().validate_task(task)
        if not self.queues and handlers.is_known_elsewhere(task):
            raise InvalidTask(
                f"no worker would have {task.module_path} in the queue {task.queue_name!r}: "
                f"list the queues in TASKS[{self.alias!r}]['QUEUES']"
            )
        for queue in self.queues or [task.queue_name]:
            handlers.register(task, queue, {"attempts": 1, **self.options})

    def enqueue(self, task: Task[P, R], args: Any, kwargs: Any) -> TaskResult[P, R]:
        self.validate_task(task)
        run = project_scheduler().runs.add(target(task, *args, **kwargs), at=_aware(task.run_after))
        result: TaskResult[P, R] = results.result_of(run, task)
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult[..., Any]:
        try:
            run = project_scheduler().runs.get(int(result_id))
            return results.result_of(run, handlers.task_of(run, self.alias))
        except (ValueError, NotFound) as error:
            raise TaskResultDoesNotExist(result_id) from error


def target(task: Task[..., Any], /, *args: Any, **kwargs: Any) -> Target:
    """A `django.tasks` task with its arguments, for a `Schedule` or `app.runs.add`."""
    if not isinstance(task, Task) or not isinstance(task.get_backend(), KalendsBackend):
        raise InvalidInput(f"{task!r:.80} is not a task of a KalendsBackend")
    task.get_backend().validate_task(task)
    defined = getattr(sys.modules[task.func.__module__], task.name, None)
    if isinstance(defined, Task) and not isinstance(defined.get_backend(), KalendsBackend):
        raise InvalidTask(
            f"no worker would have {task.module_path}, as it is defined for another backend: "
            f"define it with @task(backend={task.backend!r})"
        )
    handler = project_scheduler().core.tasks[handlers.name_of(task, task.queue_name)]
    return handler.bind(args=normalize_json(args), kwargs=normalize_json(kwargs))


def _aware(moment: datetime | None) -> datetime | None:
    """Django allows a naive one only without USE_TZ, where it means the project's zone."""
    return timezone.make_aware(moment) if moment and timezone.is_naive(moment) else moment
