"""What every page needs: who is looking, and a form that this site really served."""

import secrets
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Annotated, TypeAlias, TypeVar, cast

from fastapi import Depends, HTTPException, Request, Response
from starlette.datastructures import ImmutableMultiDict

from kalends.errors import Denied
from kalends.limits import RULES_PER_SCHEDULE
from kalends.web import responses
from kalends.web.visitor import Visitor

T = TypeVar("T")

_SECTIONS = (
    ("Overview", "/", "runs"),
    ("Schedules", "/schedules", "schedules"),
    ("Runs", "/runs", "runs"),
    ("Log", "/log", "log"),
    ("Deliveries", "/deliveries", "runs"),
    ("Workers", "/workers", "workers"),
)
_MOST_FIELDS = 6 * RULES_PER_SCHEDULE


class _Visit:
    def __init__(self, request: Request, acting: Visitor) -> None:
        self._request = request
        self.acting = acting
        # On the request, so that an error's page has them too.
        request.state.kalends_sections = [
            (label, path) for label, path, resource in _SECTIONS if acting.can(resource, "read")
        ]

    @cached_property
    def now(self) -> datetime:
        return self.acting.now()

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return responses.page(
            self._request, template, status, now=self.now, can=self.acting.can, **values
        )

    def done(self, notice: str, path: str, /, **query: object) -> Response:
        return responses.done(self._request, notice, path, **query)


def if_allowed(read: Callable[[], T]) -> T | None:
    """For a panel that a page can do without."""
    try:
        return read()
    except Denied:
        return None


async def _form(request: Request, _signed_in: Visitor) -> ImmutableMultiDict[str, str]:
    # With no files allowed, every value is text.
    form = cast(
        ImmutableMultiDict[str, str], await request.form(max_files=0, max_fields=_MOST_FIELDS)
    )
    expected = request.cookies.get(responses.FORM_COOKIE, "").encode()
    given = form.get("form_token", "").encode(errors="replace")
    if not expected or not secrets.compare_digest(given, expected):
        raise HTTPException(403, "the form is out of date: go back, reload it and try again")
    return form


Visit: TypeAlias = Annotated[_Visit, Depends()]
Form: TypeAlias = Annotated[ImmutableMultiDict[str, str], Depends(_form)]
FROM_OUR_FORM = [Depends(_form)]
