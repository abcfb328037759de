"""forenote.toml. Each part of Forenote owns the model of its own section, and this module assembles them."""

import difflib
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from pydantic import ValidationError

from forenote.alerts.settings import AlertSettings, Channel, DigestSettings, ReportSettings, Route
from forenote.core import SETTINGS_FILE, phrases
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.core.records import Role, digest
from forenote.core.rollups import RollupSettings
from forenote.core.secrets import SecretUrl
from forenote.core.selection import Match
from forenote.core.settings import Settings, problems
from forenote.core.verdicts import Event
from forenote.detectors.rules import Rules
from forenote.forecasting.settings import ForecastSettings, PlanSettings
from forenote.forecasting.watchlist.settings import WatchlistSettings
from forenote.ingest.sources.base import Source
from forenote.ingest.sources.registry import KINDS, parse_source, source_class
from forenote.reports.language import ENGLISH, Language, in_force, speaking
from forenote.settings.policy import LayeredPolicy
from forenote.settings.web import WebSettings
from forenote.store.database import Store
from forenote.streams.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from forenote.forecasting.refresh import Refresher
    from forenote.forecasting.watchlist.refresh import WatchlistKeeper
    from forenote.streams.runner import Runner

STORE_FILE = "forenote.db"
_OWN_KINDS = ("file", "url", "sql", "entry")

Model = TypeVar("Model", bound=Settings)


class _File(Settings):
    """The file's outline. Blocks are checked one by one afterwards, so that an error can name its block."""

    timezone: str | None = None
    language: Language = ENGLISH
    source: tuple[dict[str, Any], ...] = ()
    channel: tuple[dict[str, Any], ...] = ()
    route: tuple[Route, ...] = ()
    rule: tuple[dict[str, Any], ...] = ()
    plan: tuple[dict[str, Any], ...] = ()
    detection: Rules = Rules()
    alerts: AlertSettings = AlertSettings()
    digest: DigestSettings = DigestSettings()
    report: ReportSettings = ReportSettings()
    heartbeat: SecretUrl | None = None
    database: SecretUrl | None = None
    kafka: KafkaSettings | None = None
    web: WebSettings = WebSettings()
    forecast: ForecastSettings = ForecastSettings()
    rollups: RollupSettings = RollupSettings()
    watchlist: WatchlistSettings = WatchlistSettings()


class Rule(Rules):
    match: Match


@dataclass(frozen=True)
class Config:
    path: Path
    text: str = field(repr=False)
    timezone: str | None
    language: str
    sources: tuple[Source, ...]
    channels: tuple[Channel, ...]
    routes: tuple[Route, ...]
    plans: tuple[PlanSettings, ...]
    policy: LayeredPolicy
    alerts: AlertSettings
    digest: DigestSettings
    report: ReportSettings
    heartbeat: SecretUrl | None
    database: SecretUrl | None
    kafka: KafkaSettings | None
    web: WebSettings
    forecast: ForecastSettings
    rollups: RollupSettings
    watchlist: WatchlistSettings

    @property
    def folder(self) -> Path:
        return self.path.parent

    @cached_property
    def zone(self) -> tzinfo:
        """The time zone of the digest, and of every time that people read or type."""
        try:
            return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise SettingsError(
                gettext('%(path)s: set timezone to a name such as "Europe/Rome"', path=self.path.name)
            ) from None

    @property
    def rules(self) -> str:
        """It changes whenever the policy does."""
        return repr((self.policy.defaults, self.policy.layers))

    @property
    def judging(self) -> str:
        """The same in every process whose settings make a Kafka worker decide the same."""
        return digest(self.rules, repr(self.rollups), self.timezone)

    @property
    def has_signals(self) -> bool:
        """Some source can put a country on watch, or show its attention."""
        return bool(self.forecast.link or self.watchlist.signal) or any(map(_is_context, self.sources))

    def store_location(self) -> Path | str:
        """A file, or a URL that may hold a secret."""
        return self.database.reveal(self.folder, "[database]") if self.database else self.folder / STORE_FILE

    def open_store(self) -> Store:
        return Store(self.store_location())

    def runner(self) -> "Runner":
        """What judges figures against the store, under these settings."""
        from forenote.reports.reasons import reason
        from forenote.streams.runner import Runner

        def in_english(event: Event) -> str:
            with speaking(ENGLISH):
                return reason(event)

        # A stored reason is English, also where a page in another language has the figures judged.
        return Runner(self.policy, reason if in_force() == ENGLISH else in_english)

    def refresher(self, store: Store) -> "Refresher":
        """What keeps the store's forecasts and plans up to date. Keep it: it remembers its fitted models."""
        from forenote.forecasting.refresh import Refresher

        return Refresher(store, self.forecast, self.policy, self.rules, self.plans, self.folder)

    def watchlist_keeper(self, store: Store) -> "WatchlistKeeper":
        """What keeps the store's watchlist up to date. The unit's own tables go before publishers' as its counts."""
        from forenote.forecasting.watchlist.refresh import WatchlistKeeper

        preferred = [source.name for source in sorted(self.sources, key=lambda source: source.kind not in _OWN_KINDS)]
        return WatchlistKeeper(store, self.watchlist, self.forecast.link, preferred, self.rollups.separate)


def load(path: Path | str = SETTINGS_FILE) -> Config:
    path = Path(path).absolute()
    path = path / SETTINGS_FILE if path.is_dir() else path
    return parse(path, read_text(path))


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        raise SettingsError(
            gettext("There is no %(path)s. Write one with `forenote init`, or give --config.", path=path)
        ) from None
    except UnicodeError:
        raise SettingsError(
            gettext("%(path)s is not UTF-8 text. Save it again, with UTF-8 as its encoding.", path=path.name)
        ) from None


def parse(path: Path, text: str) -> Config:
    """The settings that the file at `path` would give with this text."""
    try:
        config = _assemble(path, text)
    except tomllib.TOMLDecodeError as error:
        slash = any(word in str(error) for word in ("Unescaped", "hex value", "Unicode"))
        example = "'C:\\data\\file.xlsx'"
        hint = gettext("Put a Windows path in single quotes: %(example)s.", example=example) if slash else ""
        raise SettingsError(
            phrases.join(" ", [gettext("%(path)s is not valid TOML: %(error)s.", path=path.name, error=error), hint])
        ) from None
    except SettingsError as error:
        raise SettingsError(phrases.about(path.name, error)) from None
    if config.timezone:
        _ = config.zone  # A mistyped zone is refused now, not on Monday.
    return config


def _assemble(path: Path, text: str) -> Config:
    tables = tomllib.loads(text)
    for name in ("source", "channel", "route", "rule", "plan"):
        if isinstance(tables.get(name), dict):
            raise SettingsError(gettext("write [[%(name)s]] with two brackets, since there can be several", name=name))
    file = _parsed(_File, tables, "")
    sources, by_source = [], {}
    for table in file.source:
        source, rules = _source(table)
        sources.append(source)
        # The watchlist judges deaths. Episodes of their own would say the same again, for every country on earth.
        is_conflict = source.kind == "ucdp" or source.name in file.watchlist.conflict_sources
        by_source[source.name] = {"direction": "none"} | rules if is_conflict else rules
    channels = [_parsed(Channel, table, _named("channel", table)) for table in file.channel]
    _distinct("sources", (source.name for source in sources))
    _distinct("channels", (channel.name for channel in channels))
    _check_routes(file.route, [channel.name for channel in channels])
    _check_report(file.report, file.route, [channel.name for channel in channels])
    plans = tuple(_parsed(PlanSettings, table, _named("plan", table)) for table in file.plan)
    _distinct("plans", (plan.name for plan in plans))
    if plans and not file.forecast.enabled:
        raise SettingsError(gettext("a [[plan]] needs forecasts, which [forecast] switches off"))
    # What another system sends through Kafka has no [[source]].
    if not file.kafka:
        _check_sources(((gettext('plan "%(plan)s"', plan=plan.name), plan.source) for plan in plans), list(by_source))
        _check_sources((("[alerts] pairs", name) for pair in file.alerts.pairs for name in pair), list(by_source))
        ends = (name for link in file.forecast.link for name in (link.upstream, link.downstream))
        _check_sources((("a [[forecast.link]]", name) for name in ends), list(by_source))
        watched = [*filter(None, [file.watchlist.counts]), *(signal.source for signal in file.watchlist.signal)]
        _check_sources((("[watchlist]", name) for name in watched), list(by_source))
    _check_watchlist(file.watchlist, sources)
    layers = [(Match.of({"source": name}), rules) for name, rules in by_source.items() if rules]
    for number, table in enumerate(file.rule, 1):
        match = _parsed(Rule, table, gettext("rule %(number)s: ", number=number)).match
        layers.append((match, {key: value for key, value in table.items() if key != "match"}))
    policy = LayeredPolicy(tables.get("detection", {}), layers)
    sections = {name: getattr(file, name) for name in _File.model_fields if name in Config.__dataclass_fields__}
    return Config(
        path,
        text,
        sources=tuple(sources),
        channels=tuple(channels),
        routes=tuple(file.route),
        plans=plans,
        policy=policy,
        **sections,
    )


def _source(table: Mapping[str, Any]) -> tuple[Source, dict[str, Any]]:
    """A source, and the keys of its block that are about judging its series."""
    kind, where = table.get("kind"), _named("source", table)
    if not isinstance(kind, str) or kind not in KINDS:
        return parse_source(table), {}
    own = [about.alias or name for name, about in source_class(kind).model_fields.items()]
    known = [*own, *Rules.model_fields]
    meant = {key: next(iter(difflib.get_close_matches(key, known, n=1)), None) for key in table if key not in own}
    rules = {key: table[key] for key, near in meant.items() if near and near not in own}
    source = parse_source({key: value for key, value in table.items() if key not in rules})
    _parsed(Rules, rules, where)
    return source, rules


def _parsed(model: type[Model], table: Mapping[str, Any], where: str) -> Model:
    try:
        return model.model_validate(dict(table))
    except ValidationError as error:
        raise SettingsError(phrases.join("", [where, problems(error)])) from None


def _named(block: str, table: Mapping[str, Any]) -> str:
    name = table.get("name")
    return f'{block} "{name}": ' if isinstance(name, str) and "://" not in name else f"a {block}: "


def _distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise SettingsError(gettext('two %(what)s are named "%(name)s"', what=what, name=name))


def _check_sources(named: Iterable[tuple[str, str]], sources: list[str]) -> None:
    for where, name in named:
        if name not in sources:
            known = ", ".join(f'"{source}"' for source in sources) or "none"
            raise SettingsError(
                gettext(
                    "%(where)s names a source that does not exist. The sources are: %(known)s", where=where, known=known
                )
            )


def _is_context(source: Source) -> bool:
    return source.context or getattr(source, "role", None) not in (None, Role.COUNT)


def _check_watchlist(watchlist: WatchlistSettings, sources: Iterable[Source]) -> None:
    signals = [signal.source for signal in watchlist.signal]
    _distinct("[[watchlist.signal]] sources", signals)
    for source in sources:
        if source.name == watchlist.counts and _is_context(source):
            raise SettingsError(
                gettext('[watchlist] counts names "%(source)s", which counts no people', source=source.name)
            )
        if source.name in signals and not _is_context(source) and hasattr(source, "role"):
            raise SettingsError(
                gettext(
                    'source "%(source)s" is a [[watchlist.signal]], so give it role = "event": it would otherwise '
                    "raise warnings. For counts of people earlier on the way, write a [[forecast.link]] instead",
                    source=source.name,
                )
            )


def _check_report(report: ReportSettings, routes: Iterable[Route], channels: list[str]) -> None:
    """The report holds every series, so it must not get round a route's limits."""
    for name in report.channels:
        own = [route for route in routes if name in route.channels]
        if name not in channels:
            raise SettingsError(gettext('[report] names the channel "%(name)s", which does not exist', name=name))
        if own and all(route.match.root for route in own):
            raise SettingsError(
                gettext('[report] covers every series, and the routes of "%(name)s" take only some', name=name)
            )
        if not report.approve and any(route.approve for route in own):
            raise SettingsError(
                gettext('[report] has approve = false, and a route of "%(name)s" asks for approval', name=name)
            )


def _check_routes(routes: Iterable[Route], channels: list[str]) -> None:
    for number, route in enumerate(routes, 1):
        if set(route.channels) - set(channels):
            known = ", ".join(f'"{name}"' for name in channels) or "none"
            raise SettingsError(
                gettext(
                    "route %(number)s names a channel that does not exist. The channels are: %(known)s",
                    number=number,
                    known=known,
                )
            )
