"""Email, through an SMTP server."""

import smtplib
import ssl
from base64 import b64encode
from collections import deque
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from kalends.errors import InvalidInput
from kalends.instants import SECOND, duration
from kalends.limits import check_count
from kalends.notify.channels import Message, check_tls
from kalends.notify.channels.letters import read_address, write
from kalends.notify.redacting import redact
from kalends.tasks.signals import Fail, Retry

_PORTS = {"smtp": 587, "smtps": 465}


class Email:
    def __init__(
        self,
        url: str,
        *,
        sender: str,
        name: str | None = None,
        timeout: timedelta | float = 30,
        connections: int = 10,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """`url` is smtp://user:password@host:port for STARTTLS, or smtps:// for TLS throughout."""
        self.name = name
        self.seats = check_count(connections, "connections")
        try:
            parts = urlsplit(str(url))
            self._port = parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            parts = urlsplit("")
        has_more = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in _PORTS or not parts.hostname or has_more:
            raise InvalidInput(
                "Email takes a URL such as smtp://user:password@host:587, or smtps://; "
                "percent-encode any punctuation in the password"
            )
        self._host, self._starts_in_tls = parts.hostname, parts.scheme == "smtps"
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")
        if not (self._user + self._password).isascii():
            raise InvalidInput("the SMTP user and password must be ASCII")
        if (address := read_address(sender)) is None:
            raise InvalidInput(f"sender must be one email address, not {sender!r:.80}")
        self._sender = address
        self._timeout = duration(timeout, "timeout") / SECOND
        self._given_tls = check_tls(tls)
        self._idle: deque[smtplib.SMTP] = deque()

    def deliver(self, message: Message) -> None:
        if (to := read_address(message.address)) is None:
            raise Fail("the recipient's address is not one valid email address")
        # Not `send_message`, which turns a line that starts with "From " into ">From ".
        needs_utf8 = not (self._sender.addr_spec + to.addr_spec).isascii()
        letter = write(message, self._sender, to, utf8=needs_utf8)
        options = ("SMTPUTF8", "BODY=8BITMIME") if needs_utf8 else ()
        connection = None
        try:
            connection = self._reused() or self._connect()
            connection.sendmail(self._sender.addr_spec, [to.addr_spec], letter, options)
        except OSError as error:
            if connection:
                connection.close()
            raise self._verdict(error) from None
        self._idle.append(connection)

    def close(self) -> None:
        while connection := self._take_idle():
            with suppress(OSError):
                connection.putcmd("QUIT")  # No reply is awaited: the server may be gone.
            connection.close()

    def __repr__(self) -> str:
        return f"<Email through {self._host}:{self._port}>"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._given_tls or ssl.create_default_context()

    def _take_idle(self) -> smtplib.SMTP | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _reused(self) -> smtplib.SMTP | None:
        """Asked first, so that a connection which the server has let go costs no attempt."""
        if connection := self._take_idle():
            with suppress(OSError):
                if connection.noop()[0] == 250:
                    return connection
            connection.close()
            self.close()  # The others have been idle for longer.
        return None

    def _connect(self) -> smtplib.SMTP:
        connection = (
            smtplib.SMTP_SSL(self._host, self._port, timeout=self._timeout, context=self._tls)
            if self._starts_in_tls
            else smtplib.SMTP(self._host, self._port, timeout=self._timeout)
        )
        try:
            if not self._starts_in_tls:
                self._secure(connection)
            if self._user:
                connection.login(self._user, self._password)
        except BaseException:
            connection.close()
            raise
        return connection

    def _secure(self, connection: smtplib.SMTP) -> None:
        connection.ehlo_or_helo_if_needed()
        if connection.has_extn("starttls"):
            connection.starttls(context=self._tls)
        elif not _is_loopback(self._host):
            raise Retry(f"{self._host} does not offer STARTTLS, and TLS is required")

    def _verdict(self, error: OSError) -> Fail | Retry:
        if isinstance(error, smtplib.SMTPRecipientsRefused):
            error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
        if isinstance(error, smtplib.SMTPResponseException):
            code, reply = error.smtp_code, error.smtp_error
            words = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
            return (Fail if 500 <= code < 600 else Retry)(f"SMTP {code} {self._redact(words)}")
        if isinstance(error, smtplib.SMTPNotSupportedError):
            return Fail(str(error))
        return Retry(f"the SMTP connection failed: {self._redact(str(error))}")

    def _redact(self, text: str) -> str:
        """A server may quote the login that it refuses, as it was sent."""
        sent = (self._password, f"\0{self._user}\0{self._password}")
        return redact(text, self._password, *(b64encode(each.encode()).decode() for each in sent))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
