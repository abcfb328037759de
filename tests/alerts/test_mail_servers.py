"""Slow, silent and refusing mail servers. Each is a real one on loopback: plain, with STARTTLS, and with TLS."""

import base64
from datetime import UTC, datetime

import pytest

from forenote.alerts import channels, smtp
from forenote.alerts.failures import NotDelivered
from forenote.alerts.settings import Channel
from forenote.core.errors import SettingsError
from forenote.store import outbox
from forenote.store.messages import Content
from tests.support.channels import MailServer
from tests.support.monitor import channel

NOW = datetime(2024, 3, 12, tzinfo=UTC)
CONTENT = Content("alert", "Subject", "First\n.\n..\nLast", "Chat", "<p>Text</p>")


@pytest.fixture(params=["plain", "starttls", "ssl"])
def relay(request, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    with MailServer(authority, request.param) as server:
        yield server


def target(url, **more):
    (found,) = channels.targets([Channel(name="mail", url=url, **more)], None)
    return found


def failure_of(url):
    with pytest.raises(NotDelivered) as caught:
        target(url).send("1", CONTENT, NOW)
    return caught.value


def test_a_relay_may_take_longer_over_a_mail_than_over_any_other_reply(relay, monkeypatch):
    monkeypatch.setattr(smtp, "REPLY_SECONDS", 1)
    relay.delay = 1.2
    target(relay.url + "&cto=1").send("1", CONTENT, NOW)
    ((_, mail),) = relay.mails
    assert mail.get_body(("plain",)).get_content().splitlines() == ["First", ".", "..", "Last"]


@pytest.mark.parametrize("trouble", [{"delay": 5}, {"hangs_up": True}], ids=["silent", "hangs up"])
def test_a_mail_without_an_answer_is_unconfirmed_and_not_refused(relay, trouble, monkeypatch):
    monkeypatch.setattr(smtp, "ACCEPT_SECONDS", 0.1)
    vars(relay).update(trouble)
    failure = failure_of(relay.url)
    assert failure.unconfirmed and "refused" not in str(failure)


def test_an_unconfirmed_mail_is_repeated_three_times_in_a_day_and_holds_up_no_other(start, mail):
    monitor, mail.hangs_up = start(channel("mail", mail.url)), True
    (trouble,) = monitor.week(Syria=310)
    assert "did not confirm it (unconfirmed copies: 1)" in trouble
    mail.hangs_up = False
    monitor.weeks["Iraq"][-1] = 250
    monitor.write()
    monitor.run(minutes=1)
    assert ["Iraq" in message["Subject"] for _, message in mail.mails] == [False, True]
    first, mail.hangs_up, copies = mail.mails[0][1]["Message-ID"], True, []
    for minutes in (5, 5, 30, 30, 600, 900, 3000):
        monitor.run(minutes=minutes)
        copies.append(sum(message["Message-ID"] == first for _, message in mail.mails))
    assert copies == [1, 2, 2, 3, 3, 4, 4]
    assert monitor.read(outbox.pending) == []


@pytest.mark.parametrize(
    ("step", "reply", "said"),
    [
        ("MAIL", "553 5.7.1 Sender address rejected: not owned by user", "refused the sender"),
        ("RCPT", "450 4.2.0 Recipient address rejected: Greylisted for 300 seconds", "put off the recipient"),
        ("DATA", "552 5.3.4 Message size exceeds fixed limit", "refused the message"),
    ],
)
def test_a_refusal_has_the_servers_code_and_words(relay, step, reply, said):
    relay.replies[step] = reply
    failure = failure_of(relay.url)
    assert (str(failure), failure.unconfirmed) == (f'the mail server {said}: "{reply}"', False)


def test_greylisting_passes_the_check_and_the_mail_goes_at_a_later_try(start, mail):
    monitor, mail.replies["RCPT"] = start(channel("mail", mail.url)), "450 4.2.0 Greylisted"
    assert '"450 4.2.0 Greylisted"; a message would be tried again' in monitor.command("check")
    monitor.week(Syria=310)
    assert "450 4.2.0 Greylisted" in monitor.command("status")
    mail.replies.clear()
    assert monitor.run(minutes=5) == [] and len(mail.mails) == 1


def test_the_check_finds_a_rejected_greeting_and_its_name_can_be_set(start, relay):
    monitor, relay.known_hosts = start(channel("mail", relay.url)), {"monitor.example.org"}
    said = monitor.command("check", fails=True)
    assert "504 5.5.2" in said and "Helo command rejected" in said and "Set helo" in said
    monitor.configure(channel("mail", relay.url) + 'helo = "monitor.example.org"\n')
    monitor.command("check")
    assert not relay.mails
    assert monitor.week(Syria=310) == [] and len(relay.mails) == 1


def test_a_server_that_repeats_the_login_gives_no_password_away(mail):
    forms = [
        mail.PASSWORD,
        *(base64.b64encode(text.encode()).decode() for text in (mail.PASSWORD, f"\0{mail.USER}\0{mail.PASSWORD}")),
    ]
    mail.refusal = f"535 5.7.8 Not accepted: {' '.join(forms)}"
    assert str(failure_of(mail.url)) == 'the mail server refused the login: "535 5.7.8 Not accepted: *** *** ***"'


@pytest.mark.parametrize("mode", ["starttls", "ssl"])
def test_a_certificate_that_is_not_trusted_gets_no_login(authority, mode, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with MailServer(authority, mode) as server:
        assert "certificate is not trusted" in str(failure_of(server.url))
        assert not server.greetings
        target(server.url + "&verify=no").send("1", CONTENT, NOW)
        assert len(server.mails) == 1


def test_a_relay_without_tls_gets_no_mail_that_asks_for_it(authority):
    with MailServer(authority, "plain") as server:
        secure = server.url.replace("mailto:", "mailtos:")
        assert "offers no STARTTLS" in str(failure_of(secure))
        assert "no TLS with the mail server" in str(failure_of(secure + "&mode=ssl"))


@pytest.mark.parametrize(
    "url",
    [
        *(f"mailto://127.0.0.1:{port}?from=a@example.org" for port in ("25x", "", "0", "65536", "25:25", "-1")),
        "mailtos://user:word@127.0.0.1:587x?from=a@example.org",
        "mailto://127.0.0.1?port=25x&from=a@example.org",
        "mailto://example.org:25x?smtp=127.0.0.1&from=a@example.org",
        "mailto://example.org?smtp=127.0.0.1:25x&from=a@example.org",
        "mailto://?from=a@example.org",
        "mailto://two words?from=a@example.org",
        "ntfy://127.0.0.1:80x/alerts",
        "json://127.0.0.1:99999/hook",
    ],
)
def test_a_host_or_port_that_cannot_be_read_is_refused(url):
    with pytest.raises(SettingsError, match="the host or the port"):
        target(url)


def test_a_greeting_is_one_name_and_only_for_mail():
    with pytest.raises(ValueError, match="host name"):
        Channel(name="mail", url="mailto://127.0.0.1", helo="one\r\nRSET")
    with pytest.raises(SettingsError, match="only for mailto"):
        target("json://127.0.0.1/hook", helo="monitor.example.org")
