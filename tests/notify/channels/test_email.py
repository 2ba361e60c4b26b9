import logging
from datetime import timedelta
from urllib.parse import quote

import pytest

from kalends import InvalidInput
from kalends.notify import Email, Hub
from kalends.notify.channels import smtp
from tests.notify.samples import everything_stored, note
from tests.notify.servers import DROP, PASSWORD, USER, check_login, smtp_server
from tests.support.helpers import eventually

WEEK = timedelta(days=7)
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}@"


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


def hub_for(app, mailbox, start="smtp://", address=None, **options):
    server = f"{start}127.0.0.1:{mailbox.port}"
    channel = Email(server, sender="Bücher <app@example.org>", **options)
    return Hub(app, [channel], addresses=lambda who: {"email": address or f"{who}@example.org"})


def send(app, hub, **fields):
    key = hub.send(note(**fields)).key
    app.settle()
    return hub.deliveries(key)[0]


def test_text_and_html_over_starttls_with_a_login(app, tls):
    strict = {"require_starttls": True, "auth_required": True, "authenticator": check_login}
    with smtp_server(tls_context=tls[0], **strict) as mailbox:
        hub = hub_for(app, mailbox, f"smtp://{LOGIN}", tls=tls[1])
        send(app, hub, title="Grüße " * 30 + "!", body="Hej då\n.\nbye", html="<b>Hej då</b>")
    [letter] = mailbox.accepted
    assert (letter.to, letter.is_encrypted) == (["ann@example.org"], True)
    assert letter.raw.isascii()
    parsed = letter.parsed
    assert (parsed["From"], parsed["Subject"]) == ("Bücher <app@example.org>", "Grüße " * 30 + "!")
    assert parsed.get_body("plain").get_content().splitlines() == ["Hej då", ".", "bye"]
    assert parsed.get_body("html").get_content().strip() == "<b>Hej då</b>"


def test_tls_from_the_start(app, tls):
    with smtp_server(implicit_tls=tls[0]) as mailbox:
        send(app, hub_for(app, mailbox, "smtps://", tls=tls[1]))
    assert [letter.is_encrypted for letter in mailbox.accepted] == [True]


def test_a_certificate_that_is_not_trusted_gets_nothing(app, tls):
    with smtp_server(tls_context=tls[0]) as mailbox:
        delivery = send(app, hub_for(app, mailbox))
    assert (delivery.state, mailbox.offered) == ("pending", [])
    assert "certificate verify failed" in delivery.cause


def test_tls_is_required_except_to_loopback(app, mailbox, monkeypatch):
    hosts = ["localhost", "127.0.0.1", "::1", "localhost.example.org", "10.0.0.1"]
    assert list(filter(smtp._is_loopback, hosts)) == hosts[:3]
    monkeypatch.setattr(smtp, "_is_loopback", lambda host: False)
    delivery = send(app, hub_for(app, mailbox, f"smtp://{LOGIN}"))
    assert ("TLS is required" in delivery.cause, mailbox.offered) == (True, [])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("451 4.3.0 try later", "SMTP 451 4.3.0 try later"), (DROP, "unexpectedly closed")],
)
def test_a_passing_fault_is_retried_under_one_message_id(app, mailbox, clock, reply, cause):
    hub = hub_for(app, mailbox)
    mailbox.replies.append(reply)
    delivery = send(app, hub)
    assert (delivery.state, cause in delivery.cause) == ("pending", True)
    clock.play(app, WEEK)
    send(app, hub)
    assert [(each.state, each.attempts) for each in hub.deliveries()][1] == ("delivered", 2)
    first, repeat, other = (letter.parsed["Message-ID"] for letter in mailbox.offered)
    assert first == repeat != other


def test_a_lasting_refusal_is_not_retried(app, mailbox, clock):
    hub = hub_for(app, mailbox)
    mailbox.unknown.add("ann@example.org")
    mailbox.replies.append("554 5.7.1 looks like spam")
    hub.send(note(recipients=["ann", "bo", "cy"]))
    clock.play(app, WEEK)
    assert [(each.state, each.attempts, each.cause) for each in hub.deliveries()] == [
        ("delivered", 1, None),
        ("failed", 1, "SMTP 554 5.7.1 looks like spam"),
        ("failed", 1, "SMTP 550 5.1.1 no such user"),
    ]


def test_a_connection_is_reused_and_one_that_was_let_go_costs_no_attempt(app, mailbox):
    hub = hub_for(app, mailbox)
    send(app, hub, recipients=list("abcde"))
    assert (len(mailbox.accepted), len(mailbox.connections)) == (5, 1)
    mailbox.hang_up()
    delivery = send(app, hub)
    assert (delivery.state, delivery.attempts) == ("delivered", 1)


def test_a_worker_keeps_to_its_connections(live_app, mailbox):
    hub = hub_for(live_app, mailbox, connections=3)
    hub.send(note(recipients=[f"r{n}" for n in range(40)]))
    with live_app.running():
        eventually(lambda: len(mailbox.accepted) == 40)
    assert len(mailbox.connections) <= 3


@pytest.mark.parametrize(
    "gap", ["\r\n", "\n", "\r\n\r\n", "\x0b", "\x85", "\u2028", " =?utf-8?q?=0D=0A?="]
)
def test_a_title_never_becomes_a_header(app, mailbox, gap):
    send(app, hub_for(app, mailbox), title=f"Hi{gap}Bcc: eve@example.org", body="Text")
    [letter] = mailbox.accepted
    assert (letter.to, letter.parsed["Bcc"]) == (["ann@example.org"], None)
    assert letter.parsed["Subject"] == f"Hi{gap if '=' in gap else ' '}Bcc: eve@example.org"
    assert letter.parsed.get_content().strip() == "Text"


@pytest.mark.parametrize(
    "address",
    [
        "ann@example.org\r\nBcc: eve@example.org",
        "ann@example.org>\nRCPT TO:<eve@example.org",
        "=?utf-8?q?a=0D=0ABcc=3A_eve?= <ann@example.org>",
        "ann@example.org, eve@example.org",
        "ann",
        "ann@",
        '"',
        ["ann@example.org"],
    ],
)
def test_an_address_that_is_not_one_mailbox_fails(app, mailbox, address):
    delivery = send(app, hub_for(app, mailbox, address=address))
    assert (delivery.state, mailbox.connections) == ("failed", [])
    assert "not one valid email address" in delivery.cause


@pytest.mark.parametrize(
    ("address", "mailbox_name"),
    [('"Åberg, Ann" <ann@example.org>', "ann@example.org"), ("åsa@bücher.test",) * 2],
)
def test_names_and_international_addresses(app, address, mailbox_name):
    with smtp_server(enable_SMTPUTF8=True) as mailbox:
        send(app, hub_for(app, mailbox, address=address))
    assert [letter.to for letter in mailbox.accepted] == [[mailbox_name]]


def test_a_password_that_the_server_quotes_is_kept_out(app, tls, url, caplog):
    caplog.set_level(logging.DEBUG, "kalends")
    password = "wrong-horse"
    with smtp_server(tls_context=tls[0], authenticator=check_login) as mailbox:
        delivery = send(app, hub_for(app, mailbox, f"smtp://{USER}:{password}@", tls=tls[1]))
    assert (delivery.state, delivery.cause) == ("failed", "SMTP 535 5.7.8 *** is not the password")
    ours = [caplog.handler.format(r) for r in caplog.records if r.name.startswith("kalends")]
    assert password not in str(ours) + everything_stored(url)


@pytest.mark.parametrize(
    "bad", ["http://u:horse@h", "smtp://u:horse/x@h", "smtp://u:horse@", "smtp://u:horse@h:x", None]
)
def test_a_bad_url_is_refused_without_being_quoted(bad):
    with pytest.raises(InvalidInput, match="takes a URL") as refusal:
        Email(bad, sender="app@example.org")
    assert "horse" not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_a_line_that_starts_with_from_arrives_unchanged(app, mailbox):
    send(app, hub_for(app, mailbox), body="Hello.\nFrom Monday, prices rise.")
    [letter] = mailbox.accepted
    assert letter.parsed.get_content().splitlines() == ["Hello.", "From Monday, prices rise."]


def test_an_international_address_fails_on_a_server_that_takes_none(app):
    with smtp_server(enable_SMTPUTF8=False) as mailbox:
        delivery = send(app, hub_for(app, mailbox, address="åsa@example.org"))
    assert (delivery.state, mailbox.offered) == ("failed", [])
    assert "SMTPUTF8" in delivery.cause
