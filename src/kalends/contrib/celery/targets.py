"""A Celery task as the target of a schedule or a run."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from celery import Celery
from kombu.utils.json import dumps

from kalends.contrib.celery.clusters import enrol
from kalends.errors import InvalidInput, did_you_mean
from kalends.instants import SECOND, duration
from kalends.limits import check_key
from kalends.model.targets import Target, canonical, check_payload_shape, check_payload_size

WAIT = timedelta(days=3)

# Celery takes any keyword, so a task's argument passed among these would be dropped in silence.
_OPTIONS = (
    "argsrepr",
    "compression",
    "countdown",
    "delivery_mode",
    "eta",
    "exchange",
    "exchange_type",
    "expires",
    "headers",
    "ignore_result",
    "kwargsrepr",
    "link",
    "link_error",
    "priority",
    "queue",
    "retry",
    "retry_policy",
    "routing_key",
    "serializer",
    "shadow",
    "soft_time_limit",
    "time_limit",
)


def target(
    celery_app: Celery,
    name: str,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    wait: timedelta | float | None = WAIT,
    **options: Any,
) -> Target:
    """A target that sends a task, as `celery_app.send_task` would with these arguments.

    With a result backend the run waits for the task's end, and fails if `wait` passes without
    one. With `wait=None` it succeeds once the broker has the message.
    """
    for option in options:
        if option not in _OPTIONS:
            raise InvalidInput(
                f"{option!r} is not an option for sending a Celery task, and the task's own "
                f"arguments go in kwargs={did_you_mean(option, _OPTIONS)}"
            )
    return unchecked_target(celery_app, name, args, kwargs, options, wait)


def unchecked_target(
    celery_app: Celery,
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    wait: timedelta | float | None,
) -> Target:
    """The same with any options, for those that are known to work."""
    if not isinstance(celery_app, Celery):
        raise InvalidInput(f"the first argument must be a Celery app, not {celery_app!r:.60}")
    if not isinstance(args, list | tuple) or not isinstance(kwargs, Mapping | None):
        raise InvalidInput(f"{name} needs args as a list or a tuple, and kwargs as a dict")
    if "task_id" in options:
        raise InvalidInput("task_id cannot be set: each slot gets an id of its own")
    arguments = {
        "task": check_key(name, "a Celery task's name"),
        "args": args,
        "kwargs": dict(kwargs or {}),
        "options": dict(options),
        "wait": None if wait is None else duration(wait, "wait") / SECOND,
    }
    what = f"the arguments of {name}"
    check_payload_shape(arguments, what)
    try:
        # Celery's own JSON, which brings dates, decimals and UUIDs back as their own types.
        payload = canonical(json.loads(dumps(arguments, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from error
    check_payload_size(len(payload), what)
    return Target(enrol(celery_app), payload)
