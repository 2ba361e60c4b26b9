"""What a command works with: the database, reached in the name of the person at the keyboard."""

import getpass
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeVar

import click

from kalends.app.scheduler import Scheduler, open_database
from kalends.cli.commands import URL, given
from kalends.cli.loading import find_app, load_app
from kalends.cli.output import notice
from kalends.cli.schema import is_missing_file, version_at
from kalends.cli.times import Times
from kalends.errors import NotFound, StoreError, did_you_mean
from kalends.model.records import ScheduleInfo
from kalends.operations.holidays import HolidayLists
from kalends.operations.schedules import Schedules

T = TypeVar("T")

_PAGE = 1_000


class Desk:
    def __init__(
        self,
        reference: str | None = None,
        *,
        needs_code: bool = False,
        if_missing: Literal["refuse", "create", "pretend"] = "refuse",
    ) -> None:
        """`if_missing` is about a database that has no tables yet, or no file."""
        context = click.get_current_context()
        app = load_app(reference) if needs_code else find_app(reference)
        self.has_code = app is not None
        self.app = app or Scheduler(given(URL))
        self.core = self.app.core
        if self.app is not context.obj:
            context.call_on_close(self.app.close)
        address = self.core.db.address
        # Inside a framework's transaction, or its test database, no other connection can look.
        ambient = self.core.db.ambient
        is_private = ambient is not None and ambient() is not None
        # An older schema is refused: upgrading it would pull it from under the running workers.
        self.is_new = not is_private and version_at(address, may_be_older=False) == 0
        if self.is_new:
            self._start_empty(if_missing, context)
        self.who = _os_user()
        self.runs = self.app.runs
        self.schedules = Schedules(self.core, self.who)
        self.holidays = HolidayLists(self.core, self.who)
        self._zones: dict[tuple[str, str], str] = {}

    def schedule(self, key: str, tenant: str) -> ScheduleInfo:
        """The schedule, or an error that suggests what was meant."""
        try:
            return self.schedules.get(key, tenant=tenant)
        except NotFound as error:
            raise NotFound(f"{error}{self._hint(key, tenant)}") from None

    def times(self, zone: str | None = None) -> Times:
        return Times(zone or "UTC", self.app.now)

    def times_of(self, info: ScheduleInfo) -> Times:
        return self.times(info.definition.zone if info.definition else None)

    def zone_of(self, key: str | None, tenant: str) -> str:
        """A schedule's zone; UTC if there is none, since its runs and log outlive it."""
        if key is not None and (tenant, key) not in self._zones:
            self._zones[tenant, key] = "UTC"
            with suppress(NotFound):
                info = self.schedules.get(key, tenant=tenant)
                self._zones[tenant, key] = self.times_of(info).zone.key
        return "UTC" if key is None else self._zones[tenant, key]

    def _hint(self, key: str, tenant: str) -> str:
        with suppress(NotFound):
            for last in self.schedules.changes(key, tenant=tenant, limit=1):
                when = self.times().show(last.at)
                return f"; {last.who} deleted it at {when}, and `schedules history` has its log"
        for other in self.schedules.list(prefix=key):
            if other.key == key:
                return f"; did you mean --tenant {other.tenant!r}?"
        near = self.schedules.list(tenant=tenant, prefix=key[:3], limit=_PAGE)
        first = self.schedules.list(tenant=tenant, limit=_PAGE)
        return did_you_mean(key, {info.key for info in near + first})

    def _start_empty(self, if_missing: str, context: click.Context) -> None:
        address = self.core.db.address
        if self.app is not context.obj:
            is_missing = is_missing_file(address)
            if if_missing == "refuse":
                lack = (
                    f"there is no database at {address.location}"
                    if is_missing
                    else f"{address} has no Kalends tables"
                )
                raise StoreError(
                    f"{lack}: name yours with --url or --app, "
                    "or set this one up with `kalends migrate`"
                )
            if is_missing:
                notice(f"There is no database at {address.location} yet, so this starts empty.")
        if if_missing == "pretend":
            folder, real = context.with_resource(TemporaryDirectory()), self.core.db
            self.core.db = open_database(f"sqlite:///{folder}/empty.db", None)
            context.call_on_close(lambda: setattr(self.core, "db", real))


def paging_options(command: Callable[..., None]) -> Callable[..., None]:
    limit = click.option("--limit", default=100, type=click.IntRange(1, 2**31), show_default=True)
    everything = click.option("--all", "everything", is_flag=True, help="Lift the limit.")
    return limit(everything(command))


def paged(
    fetch: Callable[..., list[T]], after: object, limit: int, everything: bool
) -> Iterable[T]:
    """The records of a listing call, with a notice if the limit left some out."""
    if everything:
        return every(fetch, after)
    records = list(islice(every(fetch, after, min(limit + 1, _PAGE)), limit + 1))
    if len(records) > limit:
        notice(f"Only the first {limit:,} are shown: use --limit, --after or --all for more.")
    return records[:limit]


def every(fetch: Callable[..., list[T]], after: Any = None, size: int = _PAGE) -> Iterator[T]:
    while page := fetch(limit=size, after=after):
        yield from page
        if len(page) < size:
            return
        after = page[-1]


def _os_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return f"uid {os.getuid()}"
