"""Redirects, certificates, Teams, Microsoft 365 and Matrix, against stand-ins on loopback."""

import base64
import email
import email.policy
import json
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from apprise.plugins.matrix import NotifyMatrix
from apprise.plugins.office365 import NotifyOffice365

from forenote.alerts import channels
from forenote.alerts.settings import Channel
from forenote.core.errors import ForenoteError
from forenote.store.messages import Content
from tests.support.channels import Webhook
from tests.support.monitor import NO_DIGEST, channel

NOW = datetime(2024, 3, 12, tzinfo=UTC)
CONTENT = Content("alert", "Subject", "Text", "First\nSecond\n\nSource: Office", "<p>Text</p>")


def target(url, tmp_path):
    (found,) = channels.targets([Channel(name="duty", url=url)], tmp_path)
    return found


@pytest.fixture
def system_trusts(authority, monkeypatch):
    """The authority is in the system's store, as OpenSSL finds it, and not in certifi's."""
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    return lambda: monkeypatch.setenv("SSL_CERT_FILE", authority.file)


@pytest.mark.parametrize("status", [301, 302, 303])
def test_a_redirect_that_would_drop_the_message_is_a_failure(start, hook, status):
    monitor = start()
    hook.status = lambda request: 200 if request.path == "/moved" else status
    assert f"HTTP {status}, a redirect" in monitor.command("check", "--send", fails=True)
    (trouble,) = monitor.week(Syria=310)
    assert "a redirect" in trouble and not hook.requests
    hook.status = 200
    assert monitor.run(minutes=1) == [] and "310" in hook.take()[0]["message"]


def test_a_redirect_that_keeps_the_message_is_followed_but_never_out_of_https(hook, authority, system_trusts, tmp_path):
    hook.status = lambda request: 200 if request.path == "/moved" else 308
    target(hook.url, tmp_path).send("1", CONTENT, NOW)
    assert hook.take()[0]["title"] == "Subject"
    system_trusts()
    with Webhook(authority) as secure, pytest.raises(ForenoteError, match="redirect"):
        secure.status, secure.location = 307, f"http://{hook.host}/moved"
        target(f"jsons://{secure.host}/", tmp_path).send("2", CONTENT, NOW)
    assert not hook.take()


def test_checking_and_sending_trust_the_same_authorities(authority, system_trusts, tmp_path):
    with Webhook(authority) as server:
        chat = target(f"jsons://{server.host}/s3cret", tmp_path)
        for attempt in (lambda: chat.probe(NOW), lambda: chat.send("1", CONTENT, NOW)):
            with pytest.raises(ForenoteError, match="certificate is not accepted") as fault:
                attempt()
            assert "s3cret" not in str(fault.value)
        with pytest.warns(match="Unverified"):
            target(f"jsons://{server.host}/?verify=no", tmp_path).send("2", CONTENT, NOW)
        system_trusts()
        chat.probe(NOW)
        chat.send("3", CONTENT, NOW)
        assert [one["forenote"]["id"] for one in server.take()] == ["2", "3"]
    assert type(requests.Session().get_adapter("https://")) is requests.adapters.HTTPAdapter


@pytest.mark.parametrize("prefix", ["/powerautomate/automations/direct", "/powerautomate/automations/direct/cu/12", ""])
def test_teams_takes_the_whole_address_and_gets_blank_lines(authority, system_trusts, prefix, tmp_path):
    system_trusts()
    path = f"{prefix}/workflows/0a1b/triggers/manual/paths/invoke"
    query = "api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Ab_c-D"
    with Webhook(authority) as server:
        server.status = 202
        target(f"https://{server.host}{path}?{query}", tmp_path).send("7", CONTENT, NOW)
    (request,) = server.requests
    assert (urlsplit(request.path).path, parse_qs(urlsplit(request.path).query)) == (path, parse_qs(query))
    title, body = request.json["attachments"][0]["content"]["body"]
    assert body["text"] == "First\n\nSecond\n\nSource: Office\n\nMessage 7" and title["wrap"]


def test_the_retired_teams_address_is_known(tmp_path):
    assert target("workflows://prod-1.example.logic.azure.com/abc/signature", tmp_path).is_retired()
    assert not target("workflows://127.0.0.1/abc/signature", tmp_path).is_retired()


@pytest.fixture
def microsoft(monkeypatch):
    with Webhook(reply=lambda request: json.dumps({"access_token": "t0", "expires_in": 3600}).encode()) as server:
        server.status = lambda request: 202 if request.path.endswith("/sendMail") else 200
        monkeypatch.setattr(NotifyOffice365, "auth_url", f"http://{server.host}/{{tenant}}/token")
        monkeypatch.setattr(NotifyOffice365, "graph_url", f"http://{server.host}")
        yield server


O365 = (
    channel("mail", "o365://forenote@example.org/tenant-1/client-1/s3cret")
    + 'to = ["a@example.org", "b@example.org"]\n'
)


def test_microsoft_365_gets_a_whole_mail_for_each_recipient(start, microsoft):
    start(O365 + NO_DIGEST).week(Syria=310)  # The stand-in cannot set an encoded digest apart.
    sent = [one for one in microsoft.requests if one.path == "/v1.0/users/forenote@example.org/sendMail"]
    assert {(one.headers["Authorization"], one.headers["Content-Type"]) for one in sent} == {
        ("Bearer t0", "text/plain")
    }
    mails = [email.message_from_bytes(base64.b64decode(one.body), policy=email.policy.default) for one in sent]
    assert sorted(one["To"] for one in mails) == ["a@example.org", "b@example.org"]
    assert {"text/plain", "text/html", "image/png"} <= {part.get_content_type() for part in mails[0].walk()}
    assert mails[0]["Message-ID"] == mails[1]["Message-ID"] and "forenote@example.org" in mails[0]["From"]


def test_the_check_says_what_microsoft_365_refuses(start, microsoft):
    monitor = start()
    monitor.configure(O365)
    assert "Microsoft 365 takes the login" in monitor.command("check")
    microsoft.status = lambda request: 403 if request.path.endswith("/sendMail") else 200
    assert "needs Mail.Send" in monitor.command("check", "--send", fails=True)
    microsoft.status = 401
    said = monitor.command("check", fails=True)
    assert "may have expired" in said and "s3cret" not in said


def test_a_server_that_has_turned_passwords_off_says_what_to_use(mail, tmp_path):
    mail.refusal = "535 5.7.139 Authentication unsuccessful, basic authentication is disabled"
    with pytest.raises(ForenoteError, match="use o365://"):
        target(mail.url, tmp_path).probe(NOW)


@pytest.mark.parametrize(("login", "logins"), [("user:word", 1), ("syt_token", 0)])
def test_matrix_logs_in_once_and_again_only_when_its_token_has_expired(login, logins, tmp_path, monkeypatch):
    monkeypatch.setattr(NotifyMatrix, "request_rate_per_sec", 0)
    session = {"access_token": "t", "home_server": "localhost", "user_id": "@u:localhost", "room_id": "!r:localhost"}
    with Webhook(reply=lambda request: json.dumps(session).encode()) as server:

        def paths(part):
            return [one.path for one in server.requests if part in one.path]

        room = target(f"matrix://{login}@{server.host}/!r:localhost?discovery=no", tmp_path)
        for number in range(3):
            room.send(str(number), CONTENT, NOW)
        # The server drops a message whose transaction id it has seen.
        assert (len(paths("/login")), len(set(paths("/send/")))) == (logins, 3)
        for status, after in ((500, logins), (401, 2 * logins)):
            server.status = status
            with pytest.raises(ForenoteError, match=f"HTTP {status}"):
                room.send("3", CONTENT, NOW)
            server.status = 200
            room.send("3", CONTENT, NOW)
            assert len(paths("/login")) == after
        del room
