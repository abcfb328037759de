"""The forms for mail and chat. They put the URL together themselves, since Apprise's own options can name files."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from uuid import uuid4

from pydantic import Field as Rule
from pydantic import SecretStr

from forenote.alerts import channels, samples
from forenote.alerts.settings import Channel
from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.settings import Settings
from forenote.reports.language import N_, Language, _, speaking
from forenote.settings import document
from forenote.settings.config import Config
from forenote.settings.document import Table
from forenote.settings.messaging import messaging
from forenote.web.admin.blocks import Edit, FieldError, Section
from forenote.web.admin.controls import Field, language_field
from forenote.web.site import site

SECRETS = "secrets"
"""The folder of the URLs that were set here. Each has a file of its own, so an edit can be taken back."""

_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*"
_SERVER = rf"http(?P<s>s?)://(?P<host>{_HOST}(?::\d+)?)"
_WAY = ("server", "port", "security", "user")
"""A stored password is used only while all of these stay as they were."""
_PORTS = {"starttls": 587, "ssl": 465, "insecure": 25}
_ADDRESSES = {
    "teams": (
        rf"https://{_HOST}(:\d+)?/[\w/-]*workflows/[\w-]+/triggers/manual/paths/invoke/?"
        r"\?((api-version|sp|sv|sig|tenantId)=[\w%./-]+(&|$))+",
        r"\g<0>",
    ),
    "slack": (r"https://hooks\.slack\.com/services/(\w+/\w+/\w+)", r"slack://\1"),
    "discord": (r"https://discord(?:app)?\.com/api/webhooks/(\d+/[\w-]+)", r"discord://\1"),
    "mattermost": (rf"{_SERVER}(?P<path>[\w/-]*)/hooks/(?P<id>\w+)", r"mmost\g<s>://\g<host>\g<path>/\g<id>"),
    "ntfy": (rf"{_SERVER}/(?P<topic>[\w-]+)", r"ntfy\g<s>://\g<host>/\g<topic>?mode=private"),
    "webhook": (rf"{_SERVER}(?P<path>/[\w/.~-]*)?", r"json\g<s>://\g<host>\g<path>"),
    "matrix": (_SERVER + "/?", r"matrix\g<s>://{token}@\g<host>/{room}"),
    "telegram": ("", "tgram://{token}/{room}"),
}
"""For each service, the address that it hands out and the URL that Apprise needs."""
_ROOMS = {"matrix": (r"[\w.=-]+", r"[#!][\w.:=-]+"), "telegram": (r"\d+:[\w-]+", r"-?\d+|@\w+")}
"""The token and the room of the services that need them."""


class _Mail(Settings):
    name: str = "mail"
    server: str | None = None
    security: Literal["starttls", "ssl", "insecure"] = "starttls"
    port: int | None = Rule(None, ge=1, le=65535)
    user: str | None = None
    password: SecretStr | None = None
    sender: str | None = None
    to: tuple[str, ...] = ()
    language: Language | None = None


class _Chat(Settings):
    name: str = "chat"
    service: Literal["teams", "slack", "mattermost", "discord", "ntfy", "matrix", "telegram", "webhook"] | None = None
    address: SecretStr | None = None
    access_token: SecretStr | None = None
    room: str | None = None
    language: Language | None = None


class _ChannelSection(Section):
    trying = N_("Send a test message")

    def summary(self, table: Table, config: Config) -> list[tuple[str, str]]:
        named = (_("Name"), table["name"])
        return [named, *(pair for pair in super().summary(table, config) if pair != named)]

    def try_out(self, edit: Edit, table: Table | None, config: Config) -> dict[str, Any]:
        now, answers = site().clock(), []
        unsaved = next(({"url_file": None, "url": url.decode()} for url in edit.files.values()), {})
        channel = self.validated(document.merged(table or {}, edit.keys | unsaved), Channel)
        for target in channels.targets([channel], config.folder):
            (audience,) = (wording := messaging(replace(config, channels=(channel,)), [target])).audiences
            with speaking(audience.language):
                content = samples.test_message(wording, audience.templates, now)
            try:
                said = target.send(uuid4().hex[:16], content, now)
            except ForenoteError as error:
                answers.append((target.recipient or target.name, False, str(error)))
                break  # To repeat a refused login for each recipient could lock the account.
            answers.append((target.recipient or target.name, True, said))
        return {"answers": answers}

    def _edit(self, name: str, url: str | None, keys: Table, table: Table | None, config: Config) -> Edit:
        keys, files = keys if table else {"name": name} | keys, {}
        if url:
            file = f"{SECRETS}/{uuid4().hex[:12]}.url"
            keys, files = keys | {"url": None, "url_env": None, "url_file": file}, {config.folder / file: url.encode()}
        self.validated(document.merged(table or {}, keys), Channel)
        return Edit(keys, files)


class _MailSection(_ChannelSection):
    def holds(self, table: Table, config: Config) -> bool:
        return _is_mail(table, config)

    def values(self, table: Table | None, config: Config) -> dict[str, Any]:
        return dict(_stored_mail(table, config) if table else _Mail()) | {"password": None}

    def edit(self, changes: Table, table: Table | None, config: Config) -> Edit:
        old = _stored_mail(table, config) if table else _Mail()
        new: _Mail = self.validated(document.merged(dict(old), changes))
        keys: Table = {key: changes[key] for key in ("to", "language") if key in changes}
        if table and changes == keys:
            return self._edit(new.name, None, keys, table, config)
        if not re.fullmatch(_HOST, new.server or ""):
            raise FieldError("server", _("write a name such as mail.example.org"))
        if not re.fullmatch(r"[\w.+'=-]+@[\w.-]+", new.sender or "", re.ASCII):
            raise FieldError("sender", _("write a mail address"))
        if new.user and "password" not in changes and (not old.password or changes.keys() & set(_WAY)):
            raise FieldError("password", _("type it, since a stored one never goes to another server or login"))
        if "password" in changes and not new.user:
            raise FieldError("user", _("this is needed"))
        if new.user and new.security == "insecure":
            raise FieldError("security", _("a password is sent only over an encrypted connection"))
        return self._edit(new.name, _mail_url(new), keys, table, config)


class _ChatSection(_ChannelSection):
    def holds(self, table: Table, config: Config) -> bool:
        return not _is_mail(table, config)

    def values(self, table: Table | None, config: Config) -> dict[str, Any]:
        return {"name": table["name"] if table else _Chat().name, "language": (table or {}).get("language")}

    def edit(self, changes: Table, table: Table | None, config: Config) -> Edit:
        """No part of a stored URL is ever used for a new one."""
        chat: _Chat = self.validated(document.merged({}, changes))
        keys: Table = {"language": changes["language"]} if "language" in changes else {}
        return self._edit(chat.name, _chat_url(chat) if changes != keys or not table else None, keys, table, config)


def _stored_url(table: Table, config: Config) -> str:
    try:
        return Channel.model_validate(table).reveal(config.folder, "")
    except SettingsError:
        return ""


def _is_mail(table: Table, config: Config) -> bool:
    return "to" in table or _stored_url(table, config).lower().startswith(("mailto", "o365"))


def _stored_mail(table: Table, config: Config) -> _Mail:
    """The server's fields stay empty unless the URL is just what this form would write for them."""
    channel = Channel.model_validate(table)
    url, plain = _stored_url(table, config), _Mail(name=channel.name, to=channel.to, language=channel.language)
    with suppress(ValueError, KeyError):
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query))
        way = {"server": query["smtp"], "security": query["mode"], "port": parts.port, "sender": query["from"]}
        login = {"user": unquote(parts.username or ""), "password": unquote(parts.password or "")}
        found = _Mail.model_validate(dict(plain) | way | (login if parts.username else {}))
        if _mail_url(found) == url:
            return found.model_copy(update={"port": None}) if found.port == _PORTS[found.security] else found
    return plain


def _mail_url(mail: _Mail) -> str:
    """Without `smtp`, Apprise would choose a provider's server by the sender's or the user's domain."""
    password = mail.password.get_secret_value() if mail.password else ""
    login = f"{quote(mail.user, safe='')}:{quote(password, safe='')}@" if mail.user else ""
    query = urlencode({"smtp": mail.server, "mode": mail.security, "from": mail.sender})
    scheme = "mailto" if mail.security == "insecure" else "mailtos"
    return f"{scheme}://{login}{mail.server}:{mail.port or _PORTS[mail.security]}?{query}"


def _chat_url(chat: _Chat) -> str:
    if chat.service is None:
        raise FieldError("service", _("this is needed"))
    address, token = (given.get_secret_value().strip() if given else "" for given in (chat.address, chat.access_token))
    pattern, form = _ADDRESSES[chat.service]
    if not (found := re.fullmatch(pattern, address if pattern else "", re.ASCII)):
        raise FieldError("address", _("paste the whole address as this service gives it, with nothing added"))
    if chat.service not in _ROOMS:
        return found.expand(form)
    for key, text, allowed in zip(
        ("access_token", "room"), (token, chat.room or ""), _ROOMS[chat.service], strict=True
    ):
        if not re.fullmatch(allowed, text, re.ASCII):
            raise FieldError(key, _("this service needs it, written as the service gives it"))
    return found.expand(form).format(token=token, room=chat.room)


_NAME = Field("name", N_("Name"), N_("What routes and the record call it."), fixed=True, needed=True)
_LANGUAGE = language_field(N_("Leave it empty for the language of the unit."))
_SECURITY = {"starttls": N_("STARTTLS, as is usual"), "ssl": N_("TLS from the start"), "insecure": N_("None")}
_SERVICES = {"teams": "Microsoft Teams", "ntfy": "ntfy"}

MAIL = _MailSection(
    "mail",
    N_("Mail"),
    N_("Each recipient gets a mail of their own. Your IT department knows the server's details."),
    "channel",
    _Mail,
    [
        _NAME,
        Field("server", N_("Mail server"), N_("Such as mail.example.org.")),
        Field("security", N_("Encryption"), words=_SECURITY),
        Field("port", N_("Port"), N_("Leave it empty for the usual one.")),
        Field("user", N_("User name"), N_("Leave it empty if the server needs no login.")),
        Field("password", N_("Password")),
        Field("sender", N_("Sender's address")),
        Field("to", N_("Recipients"), N_("One address on each line."), needed=True),
        _LANGUAGE,
    ],
    adding=N_("Add mail"),
)
CHAT = _ChatSection(
    "chat",
    N_("Chat"),
    N_("A room gets the opening of each message, and a link."),
    "channel",
    _Chat,
    [
        _NAME,
        Field("service", N_("Service"), words=lambda service: _SERVICES.get(service, service.title())),
        Field(
            "address",
            N_("Address"),
            N_("The link of the room's incoming webhook. For Matrix it is the server's, and Telegram needs none."),
        ),
        Field("access_token", N_("Token"), N_("Only for Matrix and Telegram.")),
        Field("room", N_("Room"), N_("Only for Matrix, as in #duty:example.org, and Telegram, as the chat's number.")),
        _LANGUAGE,
    ],
    adding=N_("Add a chat room"),
)
