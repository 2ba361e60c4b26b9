"""Looking after Django's connections on the threads where handlers and providers run."""

import sys
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import DatabaseError, connections, reset_queries, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from kalends.tasks.scopes import ScopeFactory, enter, enter_async


def is_under_test() -> bool:
    """Django's runner and pytest-django both set up this outbox before anything else."""
    return hasattr(sys.modules.get("django.core.mail"), "outbox")


@contextmanager
def tidy_connections() -> Iterator[None]:
    """What Django does around a request: drop connections that are broken or past CONN_MAX_AGE."""
    _close_old_connections()
    try:
        yield
    finally:
        _close_old_connections()


def _close_old_connections() -> None:
    if not is_under_test():
        reset_queries()  # With DEBUG on, each connection keeps its statements.
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close_if_unusable_or_obsolete()


class TestConnection:
    """The connection on which tests run. Within a TestCase, no other sees what the test wrote."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self._connection = connection

    def is_in_test_case(self) -> bool:
        blocks = self._connection.atomic_blocks
        return bool(blocks) and getattr(blocks[0], "_from_testcase", False)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Within a TestCase, make it this thread's connection too."""
        shared = self._connection
        if not self.is_in_test_case() or (own := connections[shared.alias]) is shared:
            yield
            return
        shared.inc_thread_sharing()
        connections[shared.alias] = shared
        try:
            yield
        finally:
            connections[shared.alias] = own
            shared.dec_thread_sharing()

    @contextmanager
    def protected(self) -> Iterator[None]:
        """Within a TestCase, keep a failed statement from breaking the test's transaction."""
        if not self.is_in_test_case():
            yield
            return
        with ExitStack() as savepoint:
            savepoint.enter_context(transaction.atomic(self._connection.alias))
            try:
                yield
            except BaseException as error:
                if not isinstance(error, DatabaseError):
                    savepoint.close()  # In production, what it wrote before it failed would stay.
                raise


class Call:
    """The scope of one call of a handler or a provider, around the project's own scope."""

    def __init__(self, test: TestConnection, scope: ScopeFactory | None) -> None:
        self._test = test
        self._scope = scope

    def __enter__(self) -> Any:
        self._blocking = self._around_def()
        return self._blocking.__enter__()

    def __exit__(self, *exception: Any) -> bool | None:
        return self._blocking.__exit__(*exception)

    async def __aenter__(self) -> Any:
        self._awaited = self._around_async_def()
        return await self._awaited.__aenter__()

    async def __aexit__(self, *exception: Any) -> bool | None:
        return await self._awaited.__aexit__(*exception)

    @contextmanager
    def _on_this_thread(self) -> Iterator[None]:
        with tidy_connections(), self._test.lent(), self._test.protected():
            yield

    @contextmanager
    def _around_def(self) -> Iterator[Any]:
        with self._on_this_thread(), ExitStack() as stack:
            yield self._scope and enter(stack, self._scope())

    @asynccontextmanager
    async def _around_async_def(self) -> AsyncIterator[Any]:
        # The ORM gets a thread of its own, where its connections live. The one that asgiref would
        # choose may be the very thread that is waiting for this call.
        async with AsyncExitStack() as stack:
            thread = ThreadPoolExecutor(1, "kalends-django")
            stack.callback(thread.shutdown, wait=False)
            await stack.enter_async_context(ThreadSensitiveContext(executor=thread))
            there = self._on_this_thread()
            await sync_to_async(there.__enter__)()
            stack.push_async_exit(sync_to_async(there.__exit__))
            yield self._scope and await enter_async(stack, self._scope())
