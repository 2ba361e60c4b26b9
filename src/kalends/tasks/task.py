"""A function registered under a name."""

import inspect
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

from kalends.errors import InvalidInput
from kalends.instants import duration
from kalends.limits import check_count, check_key
from kalends.model.policies import Backoff, BackoffLike
from kalends.model.targets import Target
from kalends.tasks.signature import Signature, is_async

P = ParamSpec("P")
R = TypeVar("R")


class Task(Generic[P, R]):
    """What `@app.task` returns. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        name: str,
        *,
        queue: str = "default",
        attempts: int = 5,
        backoff: BackoffLike = Backoff(),  # noqa: B008
        timeout: timedelta | float | None = None,
        aliases: Iterable[str] = (),
        transactional: bool = False,
        namespace: dict[str, Any] | None = None,
    ) -> None:
        self.name = check_key(name, "a task's name")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidInput(f"{name} is a generator, so calling it would do nothing")
        update_wrapper(self, function, updated=())
        self.function: Callable[P, R] = (
            function.function if isinstance(function, Task) else function
        )
        self.is_async = is_async(self.function)
        self.queue = check_key(queue, "a queue's name")
        self.attempts = check_count(attempts, "attempts")
        self.backoff = Backoff.of(backoff)
        self.timeout = None if timeout is None else duration(timeout, "timeout")
        listed = [aliases] if isinstance(aliases, str) else aliases
        self.aliases = tuple(check_key(alias, "an alias") for alias in listed)
        self.transactional = transactional
        self.signature = Signature(name, self.function, namespace or {})
        self._bare = Target(name)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def bind(self, /, **arguments: Any) -> Target:
        """A target for runs and schedules. The arguments are checked now."""
        payload = self.signature.dump(arguments)
        return Target(self.name, payload) if arguments else self._bare

    def __repr__(self) -> str:
        return f"<Task {self.name}>"
