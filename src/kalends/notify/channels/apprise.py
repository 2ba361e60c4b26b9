"""SMS, push and chat, through the Apprise library."""

import logging
from collections.abc import Iterable
from contextvars import ContextVar

from kalends.errors import InvalidInput, needs_extra
from kalends.notify.channels import Message
from kalends.notify.redacting import redact, secrets_in
from kalends.tasks.signals import Fail, Retry

with needs_extra("notify"):
    import apprise

_LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3.connectionpool", "urllib3.connection")
_complaints: ContextVar[list[str] | None] = ContextVar("apprise_complaints", default=None)


class Apprise:
    """An address is one Apprise URL. For several services, make a channel for each."""

    seats = 50

    def __init__(self, *, name: str | None = None, schemes: Iterable[str] | None = None) -> None:
        """`schemes` limits the services that an address may name, such as ["slack", "tgram"]."""
        self.name = name
        listed = [schemes] if isinstance(schemes, str) else schemes
        try:
            self._schemes = None if listed is None else set(map(str.lower, listed))
        except TypeError:
            raise InvalidInput("schemes must be a list of names, such as ['slack']") from None
        for logger in _LOGGERS_THAT_QUOTE_URLS:
            logging.getLogger(logger).addFilter(_divert)

    def deliver(self, message: Message) -> None:
        complaints: list[str] = []
        diverted = _complaints.set(complaints)
        try:
            is_sent = self._send(message)
        finally:
            _complaints.reset(diverted)
        if not is_sent:
            words = redact(" ".join(complaints), *secrets_in(message.address))
            raise Retry(f"Apprise could not deliver it: {words or 'it gave no reason'}")

    def _send(self, message: Message) -> bool:
        url, note = message.address, message.notification
        if self._schemes is not None and str(url).partition("://")[0].lower() not in self._schemes:
            raise Fail(f"the address is for none of these: {', '.join(sorted(self._schemes))}")
        # Either would move the call to Apprise's few shared threads, and could leave it running
        # beside its retry. Each service's own socket timeouts still apply.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
        service = apprise.Apprise.instantiate(url, asset) if isinstance(url, str) else None
        if service is None:
            raise Fail("the recipient's address is not a URL that Apprise can use")
        title, body = " ".join(note.title.split()), note.body
        if not body:  # Most services refuse a title alone.
            title, body = "", title
        sender = apprise.Apprise(service, asset=asset)
        return bool(sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT))


def _divert(record: logging.LogRecord) -> bool:
    """What the libraries say during a delivery may hold its token, so it reaches no handler."""
    if (complaints := _complaints.get()) is None:
        return True
    if record.levelno >= logging.WARNING:
        complaints.append(record.getMessage())
    return False
