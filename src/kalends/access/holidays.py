"""`app.acting_as(user).holidays`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from kalends.access.permit import Person
from kalends.errors import InvalidInput, NotFound
from kalends.limits import check_key, check_text
from kalends.operations.holidays import HolidayLists

# With no repeat and no group, no pattern can take exponential time. Nor can a shell's.
_QUICK_PATTERN = re.compile(r"\*.*|[^*+?{(]*", re.DOTALL)


class ActingHolidays:
    """The calls of `app.holidays`, as far as the rules allow."""

    def __init__(self, person: Person) -> None:
        self._person = person

    def load(
        self,
        name: str,
        path: str | os.PathLike[str] | bytes,
        *,
        match: str | None = None,
        day_first: bool | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> dict[date, str]:
        """Takes an uploaded file's bytes, or a path that the application itself chose."""
        tenant = self._for_adding(tenant)
        if match is not None and not _QUICK_PATTERN.fullmatch(check_text(match, "match")):
            raise InvalidInput(
                f"match={match!r:.80} repeats or groups: use plain words with | between them, "
                "or a pattern such as *holiday*"
            )
        with _as_file(path) as file:
            return self._lists().load(
                name, file, match=match, day_first=day_first, tenant=tenant, tx=tx
            )

    def add(
        self, name: str, day: date, label: str = "", *, tenant: str = "", tx: object = None
    ) -> None:
        self._lists().add(name, day, label, tenant=self._for_adding(tenant), tx=tx)

    def remove(self, name: str, day: date, *, tenant: str = "", tx: object = None) -> None:
        meant = self._person.permit().locate("holidays", "delete", tenant=tenant)
        if meant is None:
            raise NotFound(f"{day} is not in the holiday list {name!r}")
        self._lists().remove(name, day, tenant=meant, tx=tx)

    def dates(self, name: str, year: int | None = None, *, tenant: str = "") -> list[date]:
        return list(self.labels(name, year, tenant=tenant))

    def labels(self, name: str, year: int | None = None, *, tenant: str = "") -> dict[date, str]:
        meant = self._person.permit().locate("holidays", "read", tenant=tenant)
        if meant is None:
            raise NotFound(f"there is no holiday list {check_key(name, 'name')!r}")
        return self._lists().labels(name, year, tenant=meant)

    def names(self, *, tenant: str = "") -> list[str]:
        meant = self._person.permit().locate("holidays", "read", tenant=tenant)
        return [] if meant is None else self._lists().names(tenant=meant)

    def _for_adding(self, tenant: str) -> str:
        permit = self._person.permit()
        permit.require("holidays", "create", "update")
        meant = permit.tenant_meant("holidays", tenant)
        permit.require("holidays", "create", "update", tenant=meant)
        return meant

    def _lists(self) -> HolidayLists:
        return HolidayLists(self._person.core, self._person.name)


@contextmanager
def _as_file(source: str | os.PathLike[str] | bytes) -> Iterator[str | os.PathLike[str]]:
    if not isinstance(source, bytes):
        yield source
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        file = Path(folder, "upload")
        file.write_bytes(source)
        try:
            yield file
        except InvalidInput as error:
            raise InvalidInput(str(error).replace(str(file), "the file")) from None
