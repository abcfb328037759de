"""The what-if form of the Beds page, its results, and the scenarios that are kept."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from flask import Blueprint, abort, current_app, flash, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from forenote.core.errors import ForenoteError, InputError
from forenote.core.records import Measure, Series
from forenote.core.whatif import LARGEST_FACTOR, LONGEST_NAME, MOST_COMPARED, Comparison, Node, Scenario, Subject
from forenote.forecasting.places import columns_of, countries_among, label, place_column
from forenote.reports import phrases, whatif, whatif_files, words
from forenote.reports.language import _
from forenote.store import current, forecasts, plans, scenarios
from forenote.store.scenarios import KeptScenario
from forenote.web import access, actions, pages
from forenote.web.api import download
from forenote.web.site import site, snapshot

if TYPE_CHECKING:
    from forenote.forecasting.whatif.baseline import Baseline

blueprint = Blueprint("whatif", __name__, url_prefix="/beds")
blueprint.before_request(actions.analysts_only)

MOST_OFFERED = 500
"""Labels of one column."""

Choices = list[tuple[str, str]]
"""Each value with its caption."""


@dataclass(frozen=True)
class Offer:
    """What the form lets one choose for a source."""

    source: str
    sources: Sequence[str]
    labels: dict[str, Choices]
    """By column."""
    places: Choices
    nodes: Choices
    horizon: str
    """Its caption."""
    usual_horizon: int
    longest_horizon: int
    kept: Sequence[KeptScenario]


def _arrivals(source: str) -> list[Series]:
    counts = forecasts.counts_of(snapshot(), source)
    flows = [series for series in counts if series.measure is Measure.FLOW and not series.derived]
    return [series for series in flows if not series.total] or flows


def _choices(series: Sequence[Series], column: str) -> Choices:
    known = countries_among(series)
    named = sorted((whatif.label(text, known), text) for text in {label(member, column) for member in series})
    return [(f"{column}={text}", caption) for caption, text in named[:MOST_OFFERED]]


@blueprint.app_template_global()
def whatif_offer(source: str = "") -> Offer | None:
    """For that source, or else the first with arrivals, where those of plans come first. None if there is none."""
    config, known = site().config, forecasts.datasets(snapshot())
    wanted = [name for name in (source, *(plan.source for plan in config.plans), *known) if name in known]
    source, series = next(((name, own) for name in wanted if (own := _arrivals(name))), ("", []))
    if not series:
        return None
    upstream = dict.fromkeys(link.upstream for link in config.forecast.link if link.downstream == source)
    places: dict[str, str] = {}
    nodes: dict[str, str] = {}
    for name, own in ((source, series), *((name, _arrivals(name)) for name in upstream)):
        column, countries = place_column(own), countries_among(own)
        labels = {label(member, column) for member in own}
        for text in sorted(labels, key=partial(whatif.label, known=countries))[:MOST_OFFERED]:
            node = Node(name, text)
            nodes[node.name if node.name not in nodes else f"{name}: {text}"] = caption = whatif.node(
                node, source, countries
            )
            if column:
                places.setdefault(f"{column}={text}", caption)
    frequency = series[0].frequency.calendar.forecast.frequency
    captions = {"week": _("Weeks ahead"), "month": _("Months ahead"), "quarter": _("Quarters ahead")}
    return Offer(
        source,
        known,
        {column: _choices(series, column) for column in columns_of(series)},
        list(places.items()),
        list(nodes.items()),
        captions.get(frequency, _("Years ahead")),
        config.forecast.horizon(frequency),
        frequency.calendar.forecast.longest_horizon,
        scenarios.listing(snapshot()),
    )


blueprint.add_app_template_global(whatif.as_entered, "as_entered")


@blueprint.get("/whatif")
def result() -> ResponseReturnValue:
    """It changes nothing, so a viewer may run it, and its address can be passed on."""
    try:
        subject, asked = _asked()
        made = _runs().compare(subject, asked)
    except ForenoteError as error:
        return pages.show("whatif.html", problem=phrases.said(error.args[0])), 400
    if request.args.get("format") == "csv":
        return download(f"whatif {made.source}", whatif_files.tables(made)["comparison"])
    subject = subject.as_run(made)
    return pages.show(
        "whatif.html",
        about=[made.source],
        section=whatif_files.section(made),
        subject=subject,
        new=None if asked[0].name or asked[0].is_empty else asked[0],
        longest_name=LONGEST_NAME,
    )


def _asked() -> tuple[Subject, list[Scenario]]:
    from forenote.api.whatif import with_kept  # The models are slow to import, and most visits need none.

    given = request.args
    close, link = given.getlist("close"), list(_pairs("link"))
    scaled = [(who, factor) for who, factor in zip(given.getlist("who"), given.getlist("factor"), strict=False) if who]
    try:
        own = Scenario.model_validate(
            {
                "scale": [{"who": who, "factor": factor} for who, factor in scaled],
                "close": close,
                "diverted": float(given.get("diverted") or 0) / 100 if close else 0,
                "link": link,
                "no_link": list(_pairs("no_link")),
                "link_share": float(given["link_share"]) / 100 if link and given.get("link_share") else None,
            }
        )
        subject = Subject.model_validate({"source": given.get("source", ""), "horizon": given.get("horizon") or None})
    except (ValidationError, ValueError):
        text = _("Give each chosen label a factor from 0 to %(most)s, shares from 0 to 100, and at least one period.")
        raise InputError(text % {"most": words.number(LARGEST_FACTOR)}) from None
    names = list(dict.fromkeys(given.getlist("compare")))
    asked = [] if own.is_empty and names else [own]
    if len(asked) + len(names) > MOST_COMPARED:
        raise InputError(_("Up to %(count)s scenarios can be compared at a time.") % {"count": MOST_COMPARED})
    for name in names:
        kept, subject = with_kept(snapshot(), name, subject)
        asked.append(kept)
    return subject, asked


def _pairs(name: str) -> Iterator[tuple[str, str]]:
    for start, end in zip(*(request.args.getlist(f"{name}_{side}") for side in ("from", "to")), strict=False):
        if start and end:
            yield start, end
        elif start or end:
            raise InputError(_("Choose both ends of a link."))


@dataclass
class _Runs:
    """The forecast takes most of a run's time, so the latest is kept until the store or the settings change."""

    _key: object = None
    _baseline: "Baseline | None" = None
    _busy: threading.Lock = field(default_factory=threading.Lock)

    def compare(self, subject: Subject, asked: Sequence[Scenario]) -> Comparison:
        from forenote.api.whatif import stored_baseline
        from forenote.forecasting.whatif.running import compare

        connection, config = snapshot(), site().config
        issued = forecasts.fingerprints(connection), [plan.made for plan in plans.latest(connection)]
        key = subject, current.version(connection), issued, config.forecast, config.plans
        with self._busy:
            if self._baseline is None or key != self._key:
                self._baseline, self._key = stored_baseline(connection, config, subject), key
            return compare(self._baseline, asked)


def _runs() -> _Runs:
    runs: _Runs = current_app.extensions.setdefault("whatif", _Runs())
    return runs


@blueprint.post("/scenarios")
def keep() -> ResponseReturnValue:
    try:
        assumed = Scenario.model_validate_json(request.form["scenario"]).model_dump()
        scenario = Scenario.model_validate(assumed | {"name": request.form["name"]})
        kept = KeptScenario(scenario, Subject.model_validate_json(request.form["subject"]), "in_report" in request.form)
        with site().store.write() as connection:
            scenarios.keep(connection, kept, _author(), site().clock())
    except ValidationError:
        abort(400, _("Give a name of plain text, within %(count)s characters.") % {"count": LONGEST_NAME})
    except ForenoteError as error:
        flash(phrases.said(error.args[0]), "refused")
        return redirect(access.local_path(request.form.get("next")), 303)
    return _done(_("The scenario “%(name)s” is kept.") % {"name": scenario.name})


@blueprint.post("/scenarios/change")
def change() -> ResponseReturnValue:
    name, by = request.form["name"], (_author(), site().clock())
    with site().store.write() as connection:
        if "remove" in request.form:
            assumed = whatif.as_entered(scenarios.named(connection, name).scenario)
            scenarios.remove(connection, name, *by)
            return _done(_("The scenario “%(name)s” is removed.") % {"name": name} + f" {assumed[:1000]}")
        in_report = request.form.get("in_report") == "yes"
        scenarios.keep(connection, replace(scenarios.named(connection, name), in_report=in_report), *by)
    text = _("“%(name)s” is now in the monthly report.") if in_report else _("“%(name)s” is out of the monthly report.")
    return _done(text % {"name": name})


def _author() -> str:
    if user := access.user():
        return user.name
    session["author"] = author = request.form.get("author", "")[:64]
    return author


def _done(message: str) -> ResponseReturnValue:
    flash(message, "done")
    return redirect(url_for("pages.beds"), 303)
