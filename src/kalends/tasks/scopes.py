"""Entering `Scheduler(scope=...)` around the application's code."""

from collections.abc import Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
)
from typing import Any, TypeAlias

from kalends.errors import InvalidInput

Manager: TypeAlias = AbstractContextManager[Any] | AbstractAsyncContextManager[Any]
ScopeFactory: TypeAlias = Callable[[], Manager]


def enter(stack: ExitStack, manager: Manager) -> Any:
    if not isinstance(manager, AbstractContextManager):
        raise InvalidInput("scope= gives an async context manager, which needs an `async def`")
    return stack.enter_context(manager)


async def enter_async(stack: AsyncExitStack, manager: Manager) -> Any:
    if isinstance(manager, AbstractAsyncContextManager):
        return await stack.enter_async_context(manager)
    return stack.enter_context(manager)
