"""An error as a response: JSON under /api, and a page elsewhere."""

import logging
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from kalends.errors import (
    Conflict,
    Denied,
    InvalidInput,
    KalendsError,
    MissingExtra,
    NotFound,
    ProviderError,
    StateError,
    StoreError,
)
from kalends.web.responses import Json, page, prefix_of

EXPECTED = (KalendsError, HTTPException, RequestValidationError)

_STATUSES = {
    InvalidInput: 422,
    MissingExtra: 422,
    Denied: 403,
    NotFound: 404,
    Conflict: 409,
    StateError: 409,
    ProviderError: 502,
    StoreError: 503,
}
_log = logging.getLogger("kalends.web")


def answer_failure(request: Request, error: Exception) -> Response:
    status, message = status_of(error), _message(error)
    if request.scope["path"].removeprefix(prefix_of(request)).startswith("/api/"):
        kind = type(error).__name__ if isinstance(error, KalendsError) else _kind(status)
        response: Response = Json({"error": kind, "detail": message}, status)
    else:
        title = HTTPStatus(status).phrase if status != 422 else "That could not be done"
        response = page(
            request, "failure.html", status, title=title, message=message, is_known=status != 401
        )
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    if isinstance(error, RequestValidationError):
        return 422
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def _kind(status: int) -> str:
    kinds = {401: "Unauthenticated", 403: "Denied", 404: "NotFound"}
    return kinds.get(status, "InvalidInput")


def _message(error: Exception) -> str:
    if isinstance(error, HTTPException):
        return str(error.detail)
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:5]
        return "; ".join(
            f"{'.'.join(map(str, each['loc'])):.100}: {each['msg']}" for each in faults
        )
    if isinstance(error, StoreError):
        # Its own words name the database's host, which is not every user's business.
        _log.error("A request failed: %s", error)
        return "the database did not answer: try again, or see the server's log"
    return str(error)
