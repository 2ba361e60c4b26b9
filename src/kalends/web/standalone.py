"""The dashboard on its own, for an operator at this machine: on loopback, behind a token."""

import secrets
import signal
import socket
from contextlib import suppress
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware import Middleware
from fastapi.responses import RedirectResponse
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint

from kalends.access import Access, Acting
from kalends.app.scheduler import Scheduler
from kalends.errors import InvalidInput
from kalends.web.application import assemble
from kalends.web.failures import answer_failure

_LOOPBACK = "127.0.0.1"
_LOCAL_NAMES = (_LOOPBACK, "localhost")
_SHORTEST_TOKEN = 16
_GRACE_SECONDS = 3


class Standalone:
    """Takes its port at once, so that `address` can be shown before `serve` blocks."""

    def __init__(
        self, app: Scheduler, *, port: int, who: str, allow_changes: bool, token: str | None = None
    ) -> None:
        token = secrets.token_urlsafe() if token is None else token
        if len(token) < _SHORTEST_TOKEN:
            raise InvalidInput(f"the token must have at least {_SHORTEST_TOKEN} characters")
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise InvalidInput(f"cannot listen on port {port}: {error.strerror}") from None
        # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._socket.getsockname()[1]
        self.token = token
        self.address = f"http://{_LOOPBACK}:{port}/?{urlencode({'token': token})}"
        acting = Acting(app.core, Access.for_operator(app.core, allow_changes=allow_changes), who)
        # A browser keeps one set of cookies for all the ports of a host.
        self._web = _gated(acting, token, cookie=f"kalends_token_{port}")

    def serve(self) -> None:
        """Until SIGINT or SIGTERM."""
        # No access log, because the first address holds the token.
        config = uvicorn.Config(
            self._web,
            log_level="warning",
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        # Uvicorn raises the signal again once it has stopped: let the caller clean up after either.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with self._socket, suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])


def _gated(acting: Acting, token: str, cookie: str) -> FastAPI:
    session = secrets.token_urlsafe()

    async def the_operator(request: Request) -> Acting:
        return acting

    def has_token(request: Request) -> bool:
        bearer = request.headers.get("authorization", "")
        return _same(bearer, f"Bearer {token}") or _same(request.cookies.get(cookie, ""), session)

    async def admit(request: Request, call_next: RequestResponseEndpoint) -> Response:
        path = request.scope["path"]
        # Another site can point a name of its own at loopback, but cannot hide that name.
        if request.headers.get("host", "").partition(":")[0] not in _LOCAL_NAMES:
            refusal = HTTPException(400, f"the host must be {' or '.join(_LOCAL_NAMES)}")
            return answer_failure(request, refusal)
        if path == "/" and _same(request.query_params.get("token", ""), token):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, session, httponly=True)
            return response
        if has_token(request) or path.startswith("/static/"):
            return await call_next(request)
        message = "open the address that the command printed, or send its token as a Bearer"
        return answer_failure(request, HTTPException(401, message, {"WWW-Authenticate": "Bearer"}))

    return assemble(the_operator, Middleware(BaseHTTPMiddleware, dispatch=admit))


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
