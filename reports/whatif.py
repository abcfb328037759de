"""What-if runs in words and as tables: the same for the command, its report, the web page and the monthly report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forenote.core import countries, periods
from forenote.core.forecasts import BedStep, Occupancy
from forenote.core.periods import Frequency
from forenote.core.vocabulary import ORIGIN
from forenote.core.whatif import Balance, Comparison, Estimate, Link, Node, Outcome, Run, Scenario, ShareMethod
from forenote.forecasting.settings import COMBINED
from forenote.reports import words
from forenote.reports.document import Table
from forenote.reports.language import N_, _
from forenote.reports.titles import in_language

NO_PREDICTION = N_("This shows the consequences of the assumptions that were entered. It is no prediction.")
METHODS = {
    ShareMethod.GRAVITY: N_("Gravity"),
    ShareMethod.DISTANCE: N_("Gravity with distance"),
    ShareMethod.RADIATION: N_("Radiation"),
    ShareMethod.LAST_QUARTER: N_("Last quarter’s shares"),
}
_LISTED = 20
_SKEWED = 1.5
"""Means above this many times the central figures get a caution."""
_MOVED = 3
"""A sentence names this many of the places that get more people."""


def label(text: str, known: Mapping[str, str]) -> str:
    """`known` has the labels that name countries. Such a one reads as the country's name, even if it is a code."""
    if text in known and text.isupper():
        return words.country(known[text])
    return words.plain(in_language(text or "(blank)", [0] * (text in known)))


def node(place: Node, source: str, known: Mapping[str, str]) -> str:
    """One of another source says so."""
    if place.source == source or place.place.casefold() in ("", place.source.casefold()):
        return label(place.name, known)
    return f"{label(place.place, known)} ({words.plain(place.source)})"


def decimal(value: float) -> str:
    return words.number(value, next((digits for digits in range(3) if value == round(value, digits)), 3))


def delay(link: Link, frequency: Frequency) -> str:
    texts = {
        Frequency.WEEK: _("Delay in weeks: %(delay)s"),
        Frequency.MONTH: _("Delay in months: %(delay)s"),
        Frequency.QUARTER: _("Delay in quarters: %(delay)s"),
        Frequency.YEAR: _("Delay in years: %(delay)s"),
    }
    return texts[frequency] % {"delay": words.number(link.delay, 1)}


def as_entered(scenario: Scenario) -> str:
    """A scenario's assumptions, without running it."""
    scaled = [(scale.who.partition("=")[2], scale.factor) for scale in scenario.scale]
    origins = (scale.who.partition("=")[::2] for scale in scenario.scale)
    known = {text: code for column, text in origins if ORIGIN.within(column) and (code := countries.resolve(text))}
    texts = _assumptions(scenario, scaled, [label(text.partition("=")[2], {}) for text in scenario.close], known)
    return " ".join(texts) or _("Nothing is changed, so this is the forecast.")


def _assumptions(
    scenario: Scenario, scaled: Sequence[tuple[str, float]], closed: Sequence[str], known: Mapping[str, str]
) -> list[str]:
    text = _("Arrivals for %(label)s are %(factor)s times the forecast.")
    texts = [text % {"label": label(own, known), "factor": decimal(factor)} for own, factor in scaled]
    if closed:
        text = _("Closed: %(places)s. %(share)s of the people take another route, and the rest do not come.")
        text = text if scenario.diverted else _("Closed: %(places)s. None of the people take another route.")
        text = text if scenario.diverted < 1 else _("Closed: %(places)s. All of the people take another route.")
        texts.append(text % {"places": words.joined(closed), "share": words.rate(100 * scenario.diverted)})
    for pairs, text in (
        (scenario.link, _("People go on from %(start)s to %(end)s.")),
        (scenario.no_link, _("Nobody goes on from %(start)s to %(end)s.")),
    ):
        texts += [text % {"start": label(start, known), "end": label(end, known)} for start, end in pairs]
    if scenario.link_share is not None:
        text = _("Up to %(share)s of the people at the end of an added link came along it.")
        texts.append(text % {"share": words.rate(100 * scenario.link_share)})
    return texts


def _accounts(balance: Balance) -> Iterator[str]:
    """Each has fields of the balance as its placeholders."""
    if round(balance.scaled) and (round(balance.turned_away) or round(balance.knock_on)):
        yield _("The factors add %(scaled)s.") if balance.scaled > 0 else _("The factors remove %(scaled)s.")
    if round(balance.turned_away):
        yield _(
            "Of %(turned_away)s people who would have come to a closed place, %(diverted)s arrive elsewhere and "
            "%(stayed_away)s do not come."
        )
    if round(balance.no_other_route):
        yield _(
            "Another %(no_other_route)s would take another route, but their origin has used none in the past year. "
            "They are in none of these figures, and may still come."
        )
    if round(balance.knock_on) > 0:
        yield _("Along the links, %(knock_on)s more are counted at later places.")
    elif round(balance.knock_on):
        yield _("Along the links, %(knock_on)s fewer are counted at later places.")


def _total(steps: Sequence[Estimate]) -> float:
    return sum(step.mean for step in steps)


@dataclass(frozen=True)
class Wording:
    made: Comparison
    figure: Callable[[float], str] = words.number
    """Writes a number of people, and may mask it."""

    def name(self, run: Run) -> str:
        return words.plain(run.scenario.name) or _("This scenario")

    @property
    def outcomes(self) -> list[tuple[str, Outcome]]:
        return [(_("No change"), self.made.unchanged), *((self.name(run), run.outcome) for run in self.made.runs)]

    def _label(self, text: str) -> str:
        return label(text, self.made.countries)

    def when(self, period: int) -> str:
        return words.short_period(self.made.frequency, period)

    @property
    def length(self) -> str:
        return words.length(self.made.frequency, len(self.made.periods))

    def _change(self, people: float) -> str:
        return ("−" if people < 0 else "+") * bool(round(people)) + self.figure(abs(round(people)))

    def _range(self, step: Estimate | BedStep) -> str:
        span = _("%(low)s to %(high)s") % {"low": self.figure(step.q10), "high": self.figure(step.q90)}
        return f"{self.figure(step.q50)} ({span})" if step.q90 else self.figure(0)

    def assumed(self, run: Run) -> str:
        closed = [node(own, self.made.source, self.made.countries) for own in run.closed]
        texts = _assumptions(run.scenario, run.scaled, closed, self.made.countries)
        if not texts:
            return _("Nothing is changed, so this is the forecast.")
        if run.idle:
            text = _("This changes nothing for %(labels)s: nobody is forecast there, or no link leads on from there.")
            texts.append(text % {"labels": words.joined(map(self._label, run.idle))})
        start = words.period(self.made.frequency, self.made.periods[0])
        return " ".join([_("Assumed, starting with %(period)s:") % {"period": start}, *texts])

    def arrivals(self, run: Run) -> str:
        figures = self._against(run.outcome.whole[-1], self.made.unchanged.whole[-1])
        return _(
            "Arrivals in %(period)s: about %(figure)s (80%% range %(low)s to %(high)s), against %(without)s with no "
            "change."
        ) % {"period": words.period(self.made.frequency, self.made.periods[-1]), **figures}

    def _against(self, step: Estimate | BedStep, without: Estimate | BedStep) -> dict[str, str]:
        figures = {"figure": step.q50, "low": step.q10, "high": step.q90, "without": without.q50}
        return {name: self.figure(value) for name, value in figures.items()}

    def difference(self, run: Run) -> str:
        """In means: its size, where it comes from, and where it lands."""
        before, after = self.made.unchanged.whole, run.outcome.whole
        total = {"length": self.length, "change": self._change(_total(after) - _total(before))}
        texts = [_("The mean difference over the whole time (%(length)s) is %(change)s.") % total]
        whole = {name: abs(round(value)) for name, value in vars(run.balance).items()}
        whole["turned_away"] = whole["diverted"] + whole["stayed_away"] + whole["no_other_route"]
        people = {name: self.figure(value) for name, value in whole.items()}
        texts += [text % people for text in _accounts(run.balance)]
        gains = sorted(self._differences(run.outcome).items(), key=lambda pair: -pair[1])[:_MOVED]
        named = [f"{self._label(name)} ({self._change(gain)})" for name, gain in gains if gain >= 0.5]
        if named and len(run.outcome.places) > 1:
            texts.append(_("The largest increases: %(places)s.") % {"places": words.joined(named)})
        if any(_total(steps) > _SKEWED * sum(step.q50 + 1 for step in steps) for steps in (before, after)):
            texts.append(_("The means rest on a few extreme outcomes, so plan on the central figures and ranges."))
        return " ".join(texts)

    def _differences(self, outcome: Outcome) -> dict[str, float]:
        return {
            name: _total(steps) - _total(self.made.unchanged.places[name]) for name, steps in outcome.places.items()
        }

    def _day(self, step: BedStep) -> str:
        return words.period(Frequency.DAY, periods.after(self.made.frequency, step.period) - 1)

    def beds(self, run: Run) -> Iterator[str]:
        for before, after in zip(self.made.unchanged.beds, run.outcome.beds, strict=True):
            text = _(
                "Beds in use on %(day)s: about %(figure)s (80%% range %(low)s to %(high)s), against %(without)s with "
                "no change."
            ) % {"day": self._day(after.steps[-1]), **self._against(after.steps[-1], before.steps[-1])}
            if after.chance is not None and before.chance is not None:
                chances = {"chance": words.chance(after.chance), "without": words.chance(before.chance)}
                running_out = _("The chance of needing more than %(beds)s by then is %(chance)s, against %(without)s.")
                text += " " + running_out % (chances | {"beds": words.number(after.beds)})
            yield f"{words.plain(after.name)}: {text}" if after.name else text

    def paragraphs(self, run: Run) -> list[str]:
        return [self.assumed(run), self.arrivals(run), *self.beds(run), self.difference(run)]

    @property
    def basis(self) -> str:
        made = self.made
        places = {"period": words.period(made.frequency, made.past[-1][0]), "model": made.model}
        if made.model in ("", COMBINED):
            text = _("“No change” is the forecast from the figures up to %(period)s.")
        else:
            text = _("“No change” is the forecast of the model “%(model)s”, from the figures up to %(period)s.")
        if made.doubted is None:
            return text % places
        doubt = _(
            "This leaves out a recent figure of %(figure)s as a possible data error. "
            "If that figure is right, the forecast is too low."
        )
        return f"{text % places} {doubt % {'figure': self.figure(made.doubted)}}"

    @property
    def summary(self) -> str:
        """What the command prints."""
        runs = ("\n  ".join([self.name(run), *self.paragraphs(run)]) for run in self.made.runs)
        return "\n".join([*runs, self.basis, _(NO_PREDICTION)])

    @property
    def places(self) -> list[str]:
        """Those that change most come first, and then the largest. A place without people is left out."""
        changes = [self._differences(run.outcome) for run in self.made.runs]
        ranks = {
            name: (-max(abs(own[name]) for own in changes), -_total(steps))
            for name, steps in self.made.unchanged.places.items()
        }
        shown = [name for name in sorted(ranks, key=ranks.__getitem__) if min(ranks[name]) <= -0.5]
        return shown[:_LISTED] if len(ranks) > 1 else []

    @property
    def unlisted(self) -> int:
        return len(self.made.unchanged.places) - _LISTED if len(self.places) == _LISTED else 0

    def _by_place(self, cell: Callable[[Sequence[Estimate], Sequence[Estimate]], str]) -> Table:
        """`cell` takes a place's figures under one outcome, and those with no change."""
        usual, outcomes = self.made.unchanged, [outcome for _name, outcome in self.outcomes]
        rows = [
            [self._label(name), *(cell(own.places[name], usual.places[name]) for own in outcomes)]
            for name in self.places
        ]
        rows.append([_("All places"), *(cell(own.whole, usual.whole) for own in outcomes)])
        return Table([_("Place"), *(name for name, _outcome in self.outcomes)], rows, has_total=True)

    @property
    def last_period(self) -> Table:
        return self._by_place(lambda steps, _usual: self._range(steps[-1]))

    @property
    def whole_time(self) -> Table:
        def cell(steps: Sequence[Estimate], usual: Sequence[Estimate]) -> str:
            total, change = round(_total(steps)), round(_total(steps) - _total(usual))
            return f"{self.figure(total)} ({self._change(change)})" if change else self.figure(total)

        return self._by_place(cell)

    @property
    def by_period(self) -> Table:
        names, outcomes = zip(*self.outcomes, strict=True)
        rows = [
            [self.when(period), *(self._range(own.whole[step]) for own in outcomes)]
            for step, period in enumerate(self.made.periods)
        ]
        return Table([_("Period"), *names], rows)

    def bed_table(self, plan: int) -> Table:
        plans: list[Occupancy] = [outcome.beds[plan] for _name, outcome in self.outcomes]
        rows = [
            [self._day(step), *(self._range(own.steps[at]) for own in plans)] for at, step in enumerate(plans[0].steps)
        ]
        if plans[0].beds is not None:
            head = _("Chance of more than %(beds)s") % {"beds": words.number(plans[0].beds)}
            rows.append([head, *(words.chance(own.chance or 0) for own in plans)])
        heads = [_("Beds in use on"), *(name for name, _outcome in self.outcomes)]
        return Table(heads, rows, has_total=plans[0].beds is not None)

    def share_table(self, run: Run) -> Table:
        kept = min(run.share_errors, key=run.share_errors.__getitem__)
        names = {method: _(METHODS[method]) for method in run.share_errors}
        names[kept] = _("%(method)s (used)") % {"method": names[kept]}
        rows = [[names[method], words.rate(100 * error)] for method, error in run.share_errors.items()]
        return Table([_("Method"), _("People put in the wrong place")], rows)
