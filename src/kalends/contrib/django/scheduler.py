"""The project's one Scheduler, made from its settings."""

import inspect
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS
from django.utils.module_loading import import_string

from kalends.app.scheduler import Scheduler
from kalends.contrib.django.connections import Call, is_under_test, tidy_connections
from kalends.contrib.django.database import ProjectDatabase
from kalends.db.address import DEFAULT_URL
from kalends.errors import InvalidInput, did_you_mean
from kalends.store.migrations import Migrations
from kalends.tasks.scopes import ScopeFactory


class ProjectScheduler(Scheduler):
    def __init__(
        self,
        database: str = DEFAULT_DB_ALIAS,
        *,
        scope: ScopeFactory | None = None,
        migrate: bool = True,
        **options: Any,
    ) -> None:
        self.database = ProjectDatabase(database, Migrations(automatic=migrate))
        super().__init__(DEFAULT_URL, scope=partial(Call, self.database.test, scope), **options)
        self.core.db = self.database
        self.transactional_library = "django"
        # The scope is inside a transactional task's transaction, where nothing can be closed.
        self.core.around_handlers.append(
            lambda ctx: nullcontext() if self.core.tasks[ctx.task].is_async else tidy_connections()
        )

    def settle(self, *, raises: bool = False) -> None:
        # The last test's rows are gone, and so is all that the settler believes it has stored.
        if is_under_test() and self.settler.presence.id not in {each.id for each in self.workers()}:
            self._settler = None
        with self.database.test.lent():
            super().settle(raises=raises)


@cache
def project_scheduler() -> ProjectScheduler:
    written = getattr(settings, "KALENDS", {})
    known = {name.upper() for name in inspect.signature(Scheduler).parameters}
    known = known - {"URL", "CLOCK"} | {"DATABASE"}
    for name in sorted(written.keys() - known):
        raise ImproperlyConfigured(
            f"KALENDS has no setting {name!r}: it takes {', '.join(sorted(known))}"
            + did_you_mean(name.upper(), known)
        )
    options = {name.lower(): value for name, value in written.items()}
    if isinstance(path := options.get("scope"), str):
        # Imported when first needed, as its module may use models, or `app` itself.
        options["scope"] = lambda: import_string(path)()
    try:
        return ProjectScheduler(**options)
    except InvalidInput as error:
        raise ImproperlyConfigured(f"KALENDS: {error}") from error
