"""What an administrator can change on the page. Adding a form is one more `Section` here."""

from datetime import date, timedelta
from typing import Any

from pydantic import SecretStr

from forenote.alerts.settings import WEEKDAYS, DigestSettings, Route
from forenote.core.errors import SettingsError
from forenote.core.records import Measure
from forenote.core.rollups.planning import Group
from forenote.core.settings import Settings, parse_duration
from forenote.detectors.rules import Rules
from forenote.forecasting.settings import PlanSettings, SourceLink
from forenote.ingest.sources.base import Source
from forenote.ingest.sources.entry import EntrySource
from forenote.ingest.sources.registry import source_class
from forenote.reports import words
from forenote.reports.language import ENGLISH, N_, Language, _
from forenote.settings import document
from forenote.settings.config import Config, Rule, parse
from forenote.settings.document import Table
from forenote.settings.web import Login
from forenote.store import forecasts
from forenote.web.admin.blocks import Edit, FieldError, Section
from forenote.web.admin.channels import CHAT, MAIL
from forenote.web.admin.controls import Field, language_field
from forenote.web.logins import hash_password
from forenote.web.site import site, snapshot


class _Sources(Section):
    def values(self, table: Table | None, config: Config) -> dict[str, Any]:
        """Each kind has defaults of its own."""
        source = next(source for source in config.sources if table and source.name == table["name"])
        return {own.key: getattr(source, own.key) for own in self.fields}

    def summary(self, table: Table, config: Config) -> list[tuple[str, str]]:
        own = [(_("File"), table["path"])] if "path" in table else [(_("Kind"), table["kind"])]
        return [(_("Name"), table["name"]), *own, *([(_("Credit"), table["credit"])] if "credit" in table else [])]

    def edit(self, changes: Table, table: Table | None, config: Config) -> Edit:
        self.validated(document.merged(table or {}, changes), source_class((table or {})["kind"]))
        if changes.get("every") and parse_duration(changes["every"]) < timedelta(minutes=1):
            raise FieldError("every", _("give at least 1"))
        return Edit(changes)


class _Sensitivity(Section):
    trying = N_("Preview on past figures")

    def try_out(self, edit: Edit, table: Table | None, config: Config) -> dict[str, Any]:
        from forenote.evaluation import history
        from forenote.evaluation.tuning import preview

        if not edit.keys:
            raise SettingsError(_("Change a value first, and the preview shows what that would have done."))
        proposed = parse(config.path, self.applied(config.text, 0, edit)).policy
        changes = {key: getattr(Rules.model_validate(proposed.defaults), key) for key in edit.keys}
        figures = history.from_store(site().store).final
        return {"preview": preview.preview(figures, changes, lambda keys: proposed if keys else config.policy)}


class _Capacities(Section):
    def without(self, text: str, index: int) -> str:
        """A rule that sets something else too loses only its capacity."""
        if document.tables(text, self.name)[index].keys() - {"match", "capacity"}:
            return document.changed(text, self.name, index, {"capacity": None})
        return super().without(text, index)


class _Unit(Settings):
    language: Language = ENGLISH


class _LoginForm(Login):
    password: SecretStr | None = None


class _Logins(Section):
    def edit(self, changes: Table, table: Table | None, config: Config) -> Edit:
        keys = {key: value for key, value in changes.items() if key != "password"}
        if "password" in changes:
            try:
                keys |= {"password_hash": hash_password(changes["password"]), "password_env": None}
            except SettingsError as error:
                raise FieldError("password", str(error)) from None
            keys["password_file"] = None
        block = document.merged(table or {}, keys)
        if (block.get("role") == "entry") != ("match" in block):
            raise FieldError("match", _("give it for a login that enters counts, and for no other"))
        return super().edit(keys, table, config)


def _sources(config: Config) -> list[str]:
    return [source.name for source in config.sources]


def _stocks(config: Config) -> list[str]:
    declared = (series for source in config.sources for series in source.declared())
    stocks = [*forecasts.stocks(snapshot()), *(series for series in declared if series.measure is Measure.STOCK)]
    return sorted({stock.dataset for stock in stocks})


def _weekday(name: str) -> str:
    return words.day(date.fromisocalendar(2024, 1, WEEKDAYS.index(name) + 1), pattern="EEEE")


_PERIODS = {"day": N_("Day"), "week": N_("Week"), "month": N_("Month"), "quarter": N_("Quarter"), "year": N_("Year")}
_MEASURES = {
    "flow": N_("People who came in each period"),
    "stock": N_("People who are there at the time"),
    "rate": N_("A percentage"),
}
_DIRECTIONS = {
    "both": N_("Rises and falls"),
    "up": N_("Rises"),
    "down": N_("Falls"),
    "none": N_("Capacity limits only"),
}
_LEVELS = {"watch": N_("Watch"), "warning": N_("Warning"), "severe": N_("Severe")}
_TOPICS = {
    "opened": N_("New alerts"),
    "escalated": N_("Alerts that worsen"),
    "closed": N_("Alerts that end"),
    "watch": N_("Countries that come on watch"),
    "digest": N_("The weekly digest"),
    "notice": N_("Notices of failing sources and channels"),
}
_ROLES = {
    "viewer": N_("Viewer: sees everything"),
    "analyst": N_("Analyst: also acts on alerts"),
    "admin": N_("Administrator: also changes the settings"),
    "entry": N_("Officer: only enters a post's counts"),
    "expert": N_("Expert: only answers Delphi rounds"),
}
_NAME = Field("name", N_("Name"))
_LOGIN_NAME = Field("name", N_("Name"), fixed=True)
_PASSWORD = Field("password", N_("Password"), N_("At least 10 characters."), needed=True)
_LOGIN_LANGUAGE = language_field(N_("Leave it empty for the language of the browser."))
_SOURCE_NAME = Field("name", N_("Name"), N_("Messages use it, and it cannot be changed later."), fixed=True)
_CREDIT = Field("credit", N_("Credit"), N_("Whom messages name as the source, such as Asylum Office."))
_MATCH = Field("match", N_("Series"), N_("Each label must hold, with any one of its values. Empty means all series."))

SOURCES = _Sources(
    "sources",
    N_("Sources"),
    N_("The tables and publishers that Forenote watches."),
    "source",
    Source,
    [
        _SOURCE_NAME,
        _CREDIT,
        Field("every", N_("Minutes between looks for new figures"), unit="m"),
        Field(
            "delay", N_("Days until a period's figure usually appears"), N_("Later, it counts as overdue."), unit="d"
        ),
    ],
    takes=lambda table: table["kind"] != "entry",
)
LOGINS = _Logins(
    "logins",
    N_("Logins"),
    N_("Who can open this page."),
    "web.login",
    _LoginForm,
    [
        _LOGIN_NAME,
        Field("role", N_("Role"), words=_ROLES),
        _PASSWORD,
        Field(
            "match", N_("An officer's series"), N_("Only for an officer: the label post, say, with the value North.")
        ),
        _LOGIN_LANGUAGE,
    ],
    adding=N_("Add a login"),
    takes=lambda table: table.get("role") != "expert",
)
_POSTS = Section(
    "posts",
    N_("Posts"),
    N_("Forms on which officers enter counts by hand. Each officer also needs a login."),
    "source",
    EntrySource,
    [
        _SOURCE_NAME,
        Field("indicator", N_("What is counted"), N_("Such as arrivals."), fixed=True),
        Field("frequency", N_("One figure for each"), words=_PERIODS, fixed=True),
        Field("measure", N_("The figures are"), words=_MEASURES, fixed=True),
        Field("labels", N_("Posts and other labels"), N_("The label post, say, with the values North and South.")),
        _CREDIT,
    ],
    adding=N_("Add posts"),
    takes=lambda table: table["kind"] == "entry",
    given={"kind": "entry"},
)
_ROUTES = Section(
    "routes",
    N_("Routes"),
    N_("Who gets what. A channel that no route names gets everything."),
    "route",
    Route,
    [
        Field("channels", N_("Channels"), offered=lambda config: [channel.name for channel in config.channels]),
        Field("level", N_("Lowest level"), words=_LEVELS),
        Field("kinds", N_("Messages"), words=_TOPICS, needed=True),
        Field("approve", N_("An analyst approves each message first")),
        _MATCH,
    ],
    adding=N_("Add a route"),
)
_DIGEST = Section(
    "digest",
    N_("Weekly digest"),
    N_("It comes in quiet weeks too."),
    "digest",
    DigestSettings,
    [
        Field("enabled", N_("Send it")),
        Field("day", N_("Day"), words=_weekday),
        Field("at", N_("Time")),
    ],
    single=True,
)
_LANGUAGE = Section(
    "language",
    N_("Language"),
    N_("The language of the unit, for messages and reports. A channel or a login can have its own."),
    "",
    _Unit,
    [language_field(N_("The translations are machine-made, and not yet reviewed by native speakers."))],
    single=True,
)
_SENSITIVITY = _Sensitivity(
    "sensitivity",
    N_("Sensitivity"),
    N_("How readily Forenote speaks."),
    "detection",
    Rules,
    [
        Field("sensitivity", N_("Sensitivity"), N_("From 0 to 10. Higher gives earlier and more alerts.")),
        Field("min_excess", N_("Smallest difference"), N_("In people a month, from the usual level.")),
        Field("direction", N_("Tell of"), words=_DIRECTIONS),
    ],
    single=True,
)
_CAPACITIES = _Capacities(
    "capacities",
    N_("Capacity limits"),
    N_("A fixed number above which you are told, whatever is usual."),
    "rule",
    Rule,
    [
        Field("capacity.above", N_("Limit")),
        Field("capacity.per", N_("Per"), N_("Leave it empty for the series' own period."), words=_PERIODS),
        _MATCH,
    ],
    adding=N_("Add a limit"),
    takes=lambda table: "capacity" in table,
    given={"match": {}},
)
_PLANS = Section(
    "plans",
    N_("Bed plans"),
    N_("You are told when the forecast arrivals may fill the beds."),
    "plan",
    PlanSettings,
    [
        _NAME,
        Field("source", N_("Source of the arrivals"), offered=_sources),
        Field("beds", N_("Beds")),
        Field("stay", N_("Mean stay in days"), unit="d"),
        Field("share", N_("Percent of arrivals who need a bed"), unit="%"),
        Field("occupancy", N_("Beds in use"), N_("Leave it empty to have it estimated.")),
        Field("occupancy_on", N_("Day of that count")),
        Field("occupancy_from", N_("Or take the beds in use from"), offered=_stocks),
        Field("alert_at", N_("Tell at this chance of running out, in percent"), unit="%"),
        _MATCH,
    ],
    adding=N_("Add a plan"),
)
_GROUPS = Section(
    "groups",
    N_("Groups"),
    N_("Labels that are also watched as one sum, such as the countries of a region."),
    "rollups.group",
    Group,
    [
        _NAME,
        Field("label", N_("Label"), N_("A column such as office, or origin for countries of origin.")),
        Field("members", N_("Members"), N_("One on each line.")),
        Field("source", N_("Only in this source"), offered=_sources),
    ],
    adding=N_("Add a group"),
)
_LINKS = Section(
    "links",
    N_("Upstream links"),
    N_("People whom one source counts are later counted by another, so a rise in the first gives notice."),
    "forecast.link",
    SourceLink,
    [
        Field("upstream", N_("Counted first by"), offered=_sources),
        Field("downstream", N_("Counted later by"), offered=_sources),
    ],
    adding=N_("Add a link"),
)
_EXPERTS = _Logins(
    "experts",
    N_("Experts"),
    N_("They answer Delphi rounds, and see nothing else."),
    "web.login",
    _LoginForm,
    [_LOGIN_NAME, _PASSWORD, _LOGIN_LANGUAGE],
    adding=N_("Add an expert"),
    takes=lambda table: table.get("role") == "expert",
    given={"role": "expert"},
)

CHAPTERS: dict[str, list[Section]] = {
    N_("What to watch"): [SOURCES, _POSTS, _GROUPS, _LINKS],
    N_("Whom to tell"): [MAIL, CHAT, _ROUTES, _DIGEST, _LANGUAGE],
    N_("When to speak"): [_SENSITIVITY, _CAPACITIES, _PLANS],
    N_("Who can log in"): [LOGINS, _EXPERTS],
}
SECTIONS = {section.key: section for sections in CHAPTERS.values() for section in sections}
