"""What arrives at a real SMTP server, and at stand-ins for each chat service."""

import io
import json
import logging
import re

import openpyxl
import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from forenote.core.errors import SettingsError
from forenote.store import messages
from tests.support.channels import Webhook
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, Monitor, channel

MARKUP = "=1+1 @everyone <!channel> <b>x</b> *y* [a](http://127.0.0.1/e) {{7*7}} $\\x$"


def parts(message):
    return {part.get_content_type(): part for part in message.walk()}


def test_mail_goes_by_starttls_and_login_with_text_html_and_an_inline_chart(start, mail):
    start(channel("mail", mail.url) + 'to = ["one@example.org", "two@example.org"]\n').week(Syria=310)
    assert sorted(to for to, _ in mail.mails) == [["one@example.org"], ["two@example.org"]]
    message = mail.mails[0][1]
    found = parts(message)
    assert message["Subject"].startswith("Warning: Syria, applications above the usual level")
    assert "310 in the week of 4 March 2024" in found["text/plain"].get_content()
    assert f'src="cid:{found["image/png"]["Content-ID"].strip("<>")}"' in found["text/html"].get_content()
    assert found["image/png"].get_content().startswith(b"\x89PNG")
    assert "multipart/related" in found
    assert len(message.get_all("Message-ID")) == 1


def test_one_refused_recipient_alone_is_tried_again_under_the_same_id(start, mail):
    mail.unknown.add("two@example.org")
    monitor = start(channel("mail", mail.url + "&to=one@example.org&cc=two@example.org"))
    (trouble,) = monitor.week(Syria=310)
    assert "mail <two@example.org>: the mail server refused" in trouble
    mail.unknown.clear()
    assert monitor.run(minutes=1) == []
    assert [to for to, _ in mail.mails] == [["one@example.org"], ["two@example.org"]]
    assert len({message["Message-ID"] for _, message in mail.mails}) == 1


def test_labels_stay_text_in_mail_its_headers_and_its_workbook(start, mail):
    header = "x\nBcc: third@example.org =?utf-8?q?=0D=0A?="
    monitor = start(
        channel("mail", mail.url) + 'to = "one@example.org"\n', digest=True, levels={MARKUP: 120, header: 90}
    )
    monitor.week(**{MARKUP: 310, header: 600})
    alert, digest = (message for _, message in mail.mails)
    assert "Bcc" not in alert
    assert "x Bcc: third@example.org" in alert["Subject"]
    assert not set("\r\n") & set(alert["Subject"])
    for message in (alert, digest):
        html = parts(message)["text/html"].get_content()
        assert "&lt;!channel&gt; &lt;b&gt;x&lt;/b&gt;" in html
        assert "<b>x</b>" not in html
    book = openpyxl.load_workbook(io.BytesIO(list(digest.iter_attachments())[-1].get_content()))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert MARKUP in [cell.value for cell in cells]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def reply(request):
    session = {"access_token": "t", "home_server": "localhost", "user_id": "@u:localhost", "room_id": "!r:localhost"}
    return b"ok" if request.path.startswith("/slack") else json.dumps({"ok": True, **session}).encode()


def teams(body):
    return "\n".join(block["text"] for block in body["attachments"][0]["content"]["body"])


CHATS = {
    "slack": (
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "/slack",
        lambda body: body["attachments"][0]["text"],
    ),
    "teams": ("workflows://{tls}/abc/signature", "/workflows", teams),
    "mattermost": ("mmost://{host}/token", "/hooks/token", lambda body: body["text"]),
    "matrix": (
        "matrix://user:word@{host}/!r:localhost?discovery=no",
        "/send/m.room.message",
        lambda body: body["body"],
    ),
    "telegram": ("tgram://123456789:abcdefg_hijklmnop/12", "/sendMessage", lambda body: body["text"]),
    "discord": (f"discord://{'1' * 24}/{'t' * 64}", "/discord", lambda body: body["content"]),
    "ntfy": ("ntfy://{host}/alerts?mode=private", None, lambda body: body["message"]),
    "json": ("json://{host}/json", "/json", lambda body: body["message"]),
}


@pytest.fixture(scope="module")
def payloads(tmp_path_factory, authority):
    """By chat service, the request for a release in which 40 series with long labels rose."""
    levels = {MARKUP: 900} | {
        f"Reception centre {number} {'of the northern district ' * 6}": 100 for number in range(39)
    }
    with pytest.MonkeyPatch.context() as patch, Webhook(reply=reply) as plain, Webhook(authority) as tls:
        patch.setenv("REQUESTS_CA_BUNDLE", authority.file)
        patch.setattr(NotifySlack, "webhook_url", f"http://{plain.host}/slack")
        patch.setattr(NotifyDiscord, "notify_url", f"http://{plain.host}/discord")
        patch.setattr(NotifyTelegram, "notify_url", f"http://{plain.host}/bot")
        settings = "".join(
            channel(name, url.format(host=plain.host, tls=tls.host)) for name, (url, *_) in CHATS.items()
        )
        # Each service has its own form of request, so no stand-in could set a digest apart.
        settings += NO_DIGEST + NO_FORECASTS
        monitor = Monitor(tmp_path_factory.mktemp("chat"), settings, levels=levels, history=60)
        monitor.run()
        assert monitor.week(**{label: level * 4 for label, level in levels.items()}) == []
    requests = plain.requests + tls.requests
    return {
        name: [one for one in requests if (path in one.path if path else one.path == "/")]
        for name, (_, path, _) in CHATS.items()
    }


@pytest.mark.parametrize("name", CHATS)
def test_each_chat_gets_one_short_message_with_no_live_mention_or_markup(payloads, name):
    (request,) = payloads[name]
    text = CHATS[name][2](request.json)
    assert len(text) <= 2000
    assert "19,200 in all in the week of 4 March 2024" in text
    assert re.search(r"Reception centre \d+ of [^\n]*: 400 ", text)
    assert "40 above the usual level" in text
    assert "Source: Asylum Office" in text
    assert re.findall(r"https?://\S+", text) == ["http://127.0.0.1:8470/"]
    assert "everyone" in text
    assert not re.search(r"@everyone|<!channel|<b>x|\]\(|49 ", text)
    if name in ("teams", "mattermost", "discord"):
        assert "*y*" not in text
    if name == "slack":
        assert request.json["mrkdwn"] is False


def test_the_json_webhook_also_gets_exact_labels_and_a_stable_id(payloads):
    (request,) = payloads["json"]
    details = request.json["forenote"]
    assert details["events"][0]["labels"] == {"origin": MARKUP}
    assert details["count"] == len(details["events"]) == 40
    assert request.headers["Idempotency-Key"] == details["id"]


def test_small_counts_are_masked_in_every_form(start, hook, mail):
    monitor = start(channel("mail", mail.url), digest=True)
    monitor.week(Mali=3)
    alert = hook.take()[0]
    assert "<5 in the week of 4 March 2024" in alert["message"]
    assert alert["forenote"]["events"][0]["observed"] == "<5"
    digest = mail.mails[-1][1]
    assert "<b>&lt;5</b>" in parts(digest)["text/html"].get_content()
    book = openpyxl.load_workbook(io.BytesIO(list(digest.iter_attachments())[-1].get_content()))
    assert [row[5] for row in book["Series"].values if row[1] == "Mali"] == ["<5"]


@pytest.mark.usefixtures("digests_apart")
@pytest.mark.parametrize("kept_in", ["mails", "digests"])
def test_a_chart_does_not_tell_small_counts_apart(tmp_path, mail, kept_in):
    images = []
    for count in (1, 4):
        (tmp_path / str(count)).mkdir()
        monitor = Monitor(tmp_path / str(count), channel("mail", mail.url), levels={"Mali": 60})
        monitor.run()
        monitor.week(Mali=count)
        images.append(parts(getattr(mail, kept_in).pop()[1])["image/png"].get_content())
    assert images[0] == images[1]


def test_a_channel_can_have_templates_in_another_language(start, hook, other, tmp_path):
    (tmp_path / "fr").mkdir()
    (tmp_path / "fr/alert.txt").write_text("Alerte : {{ items[0].name }}\nVoir la page.", "utf-8")
    chat = '{{ items[0].observed }} demandes, semaine du {{ items[0].period | date("fr") }}'
    (tmp_path / "fr/alert.chat").write_text(chat, "utf-8")
    start(channel("paris", other.url) + 'templates = "fr"\n').week(Syria=310)
    (french,) = other.take()
    assert (french["title"], french["message"].splitlines()[0]) == (
        "Alerte : Syria",
        "310 demandes, semaine du 4 mars 2024",
    )
    assert hook.take()[0]["title"].startswith("Warning")


def test_a_broken_template_fails_the_check_but_costs_no_alert(start, hook, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/alert.chat").write_text("{{ items[0].obsreved }}")
    monitor = start('[alerts]\ntemplates = "own"')
    assert re.search(r"FAILED.*alert.chat.*obsreved", monitor.command("check", fails=True))
    monitor.week(Syria=310)
    assert "310 in the week" in hook.take()[0]["message"]


SECRET = "Zq9secretZq9"


@pytest.mark.parametrize(
    "url",
    [
        f"json://user:{SECRET}@{{host}}/{SECRET}?token={SECRET}",
        f"{SECRET}",
        f"jsno://{{host}}/{SECRET}",
        f"json://[{SECRET}",
        f"slack://{SECRET}",
        f"mailto://user:{SECRET}@{{host}}?from={SECRET}",
    ],
)
def test_a_secret_shows_in_no_log_error_row_or_export_even_when_malformed(start, hook, other, url, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "forenote")
    caplog.set_level(logging.DEBUG, "apprise")
    monitor, other.status = start(), 500
    monitor.configure(channel("other", url.format(host=other.host)) + channel("duty", hook.url))
    monitor.add_week(Syria=310)
    said = [monitor.command("check", "--send", fails=True)]
    try:
        said += monitor.run() + monitor.run() + monitor.run()
    except SettingsError as error:
        said.append(str(error))
    said += [monitor.command("status"), monitor.command("export", "--out", tmp_path / "audit")]
    said += [record.getMessage() for record in caplog.records if not record.name.startswith("apprise")]
    said += [one.text for one in monitor.read(messages.find)]
    assert "other" in said[0]
    assert SECRET not in "".join(said)
    files = [*tmp_path.glob("forenote.db*"), *tmp_path.glob("audit/*")]
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]
    assert not logging.getLogger("apprise").propagate
