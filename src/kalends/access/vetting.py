"""Judging stored rows in the very transaction that changes them."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeAlias

from kalends.db.database import Database
from kalends.db.session import Session
from kalends.operations.core import Core

Vet: TypeAlias = Callable[[Session], object]


def vetted(core: Core, before: Vet, after: Vet | None = None) -> Core:
    """The same core, whose every use of the database begins with `before` and ends with `after`.

    `before` locks what it judges, so nothing changes between the verdict and the write. An
    operation that lets go of its transaction, to ask a provider, is judged again when it returns.
    """
    guarded = copy.copy(core)
    guarded.db = _VettedDatabase(core.db, before, after)
    return guarded


class _VettedDatabase(Database):
    def __init__(self, db: Database, before: Vet, after: Vet | None) -> None:
        self._db = db
        self._before = before
        self._after = after

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)

    def session(self, tx: object = None) -> AbstractContextManager[Session]:
        return self._vetting(self._db.session(tx))

    def transaction(
        self, tx: object = None, *, patient: bool = False
    ) -> AbstractContextManager[Session]:
        return self._vetting(self._db.transaction(tx, patient=patient))

    @contextmanager
    def _vetting(self, opened: AbstractContextManager[Session]) -> Iterator[Session]:
        with opened as session:
            self._before(session)
            yield session
            if self._after:
                self._after(session)
