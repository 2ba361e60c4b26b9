"""JSON, pages and redirects, under whatever prefix the app is mounted."""

import json
import secrets
from functools import partial
from urllib.parse import quote, unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from kalends.model.documents import to_json
from kalends.web import wording

FORM_COOKIE = "kalends_form"
_NOTICE_COOKIE = "kalends_notice"

_templates = Environment(
    loader=PackageLoader("kalends.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(wording.FILTERS)


class Json(JSONResponse):
    """Takes Kalends' records. ASCII, since an error may quote text that UTF-8 cannot hold."""

    def render(self, content: object) -> bytes:
        return json.dumps(to_json(content), separators=(",", ":")).encode()


def prefix_of(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")


def url(request: Request, path: str, /, **query: object) -> str:
    """A link within the app. Empty parameters are left out."""
    given = urlencode({name: to_json(value) for name, value in query.items() if value})
    return quote(prefix_of(request)) + path + (f"?{given}" if given else "")


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    token = request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe()
    notice = unquote(request.cookies.get(_NOTICE_COOKIE, ""))
    sections = getattr(request.state, "kalends_sections", ())
    text = _templates.get_template(template).render(
        url=partial(url, request), form_token=token, notice=notice, sections=sections, **values
    )
    response = HTMLResponse(text.encode(errors="backslashreplace"), status)
    if token != request.cookies.get(FORM_COOKIE):
        _set_cookie(request, response, FORM_COOKIE, token)
    if notice:
        _set_cookie(request, response, _NOTICE_COOKIE, "", max_age=0)
    return response


def done(request: Request, notice: str, path: str, /, **query: object) -> Response:
    """After a change: go to a page, which shows the notice once."""
    response = RedirectResponse(url(request, path, **query), 303)
    _set_cookie(request, response, _NOTICE_COOKIE, quote(notice), max_age=60)
    return response


def _set_cookie(
    request: Request, response: Response, name: str, value: str, max_age: int | None = None
) -> None:
    path, secure = url(request, "/"), request.scope["scheme"] == "https"
    response.set_cookie(name, value, max_age, path=path, secure=secure, httponly=True)
