"""Webhooks, signed as the Standard Webhooks specification says."""

import asyncio
import json
import socket
import ssl
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import mktime_tz, parsedate_tz
from time import time

from kalends.errors import InvalidInput, needs_extra
from kalends.instants import DAY, SECOND, duration
from kalends.notify.calling import on_thread
from kalends.notify.channels import Message, check_tls
from kalends.notify.channels.destinations import Destinations
from kalends.notify.redacting import redact, secrets_in
from kalends.tasks.signals import Fail, Retry

with needs_extra("notify"):
    import httpx
    import standardwebhooks


@dataclass(frozen=True)
class Endpoint:
    """A webhook address with a secret of its own, so that no receiver can sign for another."""

    url: str = field(repr=False)
    secret: str | Sequence[str] = field(repr=False)


class Webhook:
    seats = 50

    def __init__(
        self,
        secret: str | Sequence[str] | None = None,
        *,
        name: str | None = None,
        allow_private: bool | Iterable[str] = False,
        timeout: timedelta | float = 15,
        tls: ssl.SSLContext | None = None,
        resolver: Callable[[str], Iterable[str]] | None = None,
    ) -> None:
        """`secret` signs for addresses that are plain URLs; give several while rotating it."""
        self.name = name
        self._signers = [] if secret is None else _signers(secret)
        self._destinations = Destinations(allow_private)
        self._timeout = duration(timeout, "timeout") / SECOND
        self._tls = check_tls(tls) or httpx.create_ssl_context()
        if resolver is not None and not callable(resolver):
            raise InvalidInput(f"resolver must be a function, not a {type(resolver).__name__}")
        self._resolver = resolver or _resolve

    async def deliver(self, message: Message) -> None:
        try:
            request = self._request(message)
        except InvalidInput as error:
            raise Fail(str(error)) from None
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._send(request)
        except (TimeoutError, httpx.TimeoutException):
            raise Retry(f"timed out: no answer within {self._timeout:g} s") from None
        except (httpx.TransportError, OSError) as error:
            words = redact(str(error), *secrets_in(request.url)) or type(error).__name__
            raise Retry(f"the connection failed: {words}") from None
        _judge(response)

    def _request(self, message: Message) -> httpx.Request:
        address, signers = message.address, self._signers
        if isinstance(address, Endpoint):
            signers = _signers(address.secret)
            address = address.url
        if not signers:
            raise InvalidInput("there is no secret: give Webhook one, or address an Endpoint")
        url, body, now = _url(address), _body(message), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": "kalends",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(each.sign(message.id, now, body) for each in signers),
        }
        request = httpx.Request("POST", url, headers=headers, content=body)
        request.extensions["sni_hostname"] = url.raw_host.decode()
        if url.userinfo:
            return next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
        return request

    async def _send(self, request: httpx.Request) -> httpx.Response:
        """The name is resolved once, and an address that was judged is the one dialled."""
        url = request.url
        found = await on_thread(lambda: list(self._resolver(url.raw_host.decode())))
        if not found:
            raise Retry("the webhook's host has no address")
        if not (permitted := [each for each in found if each in self._destinations]):
            raise Fail("the host is a private or loopback address, which needs allow_private=")
        request.extensions["timeout"] = {"connect": self._timeout / len(permitted)}
        for address in permitted[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._dial(request, address)
        return await self._dial(request, permitted[-1])

    async def _dial(self, request: httpx.Request, address: str) -> httpx.Response:
        request.url = request.url.copy_with(host=address)
        # A bare transport, since a client logs each URL, and heeds the environment's proxies.
        async with httpx.AsyncHTTPTransport(verify=self._tls) as transport:
            response = await transport.handle_async_request(request)
            await response.aclose()  # The body is never read: it could be endless.
        return response


def _signers(secrets: str | Sequence[str]) -> list[standardwebhooks.Webhook]:
    with suppress(ValueError, TypeError, AttributeError):
        listed = [secrets] if isinstance(secrets, str) else secrets
        texts = [each.removeprefix("whsec_").rstrip("=") for each in listed]
        keys = [b64decode(text + "=" * (-len(text) % 4), validate=True) for text in texts]
        if keys and all(keys):
            return [standardwebhooks.Webhook(key) for key in keys]
    raise InvalidInput("a webhook's secret must be whsec_ followed by random bytes in base64")


def _url(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, TypeError, ValueError):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    raise InvalidInput("the recipient's address is not a valid http or https URL")


def _resolve(host: str) -> Iterable[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return dict.fromkeys(str(where[0]) for *_, where in found)


def _body(message: Message) -> str:
    note = message.notification
    data = {
        "key": message.key,
        "tenant": message.tenant,
        "recipient": message.recipient,
        "scope": note.scope,
        "title": note.title,
        "body": note.body,
        "html": note.html,
        "data": note.data,
    }
    event = {"type": note.category, "timestamp": message.created_at.isoformat(), "data": data}
    return json.dumps(event, separators=(",", ":"))


def _judge(response: httpx.Response) -> None:
    code = response.status_code
    status = f"HTTP {code} {httpx.codes.get_reason_phrase(code)}".strip()
    if code == httpx.codes.GONE:
        raise Fail(f"{status}: the receiver wants no more, so remove its address")
    if httpx.codes.is_redirect(code):
        raise Fail(f"{status}: a redirect is not followed, so update the address")
    if not response.is_success:
        raise Retry(status, after=_seconds_asked(response.headers.get("retry-after", "")))


def _seconds_asked(retry_after: str) -> float | None:
    """The header holds a number of seconds, or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time() if date else int(retry_after)
        return min(max(seconds, 0), DAY / SECOND)
    return None
