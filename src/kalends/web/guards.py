"""What every request passes before it reaches a route, and the headers of every response."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kalends.limits import HTTP_BODY_BYTES
from kalends.web.failures import answer_failure

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_READING = ("GET", "HEAD", "OPTIONS")


class Guards:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope, receive)
        try:
            if request.method not in _READING and _is_cross_origin(request):
                raise HTTPException(403, "a change asked for by another site is refused")
            body = await _limited_body(request)
        except HTTPException as refusal:
            await answer_failure(request, refusal)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return
        else:
            await self._app(scope, _replaying(body, receive), send_with_headers)


def _is_cross_origin(request: Request) -> bool:
    """A browser says where a request comes from, and no page can make it lie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return False
    try:
        return urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        return True


async def _limited_body(request: Request) -> bytes:
    too_large = HTTPException(
        413, f"the body is too large; the limit is {HTTP_BODY_BYTES // 2**20} MiB"
    )
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > HTTP_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > HTTP_BODY_BYTES:
            raise too_large
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
