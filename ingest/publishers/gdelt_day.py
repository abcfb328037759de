"""One day of GDELT events, added up file by file into an index for each country and group."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from forenote.core import countries
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series
from forenote.ingest.publishers.cameo import GROUPS, classify
from forenote.ingest.publishers.gdelt import SLOTS_A_DAY, NewsEvent
from forenote.ingest.reading import Link

INDICATOR = "news events, weighted by severity, per 100,000 of all events"
LEAST_SLOTS = SLOTS_A_DAY * 3 // 4
"""From each stream. The news follows the sun, so a few hours of it favour some countries."""
LINKS_KEPT = 2
"""For each country and group."""
LONGEST_URL = 400


@dataclass
class Stream:
    """What has come from one language stream. Every field is a JSON value, so that it can be remembered."""

    read: list[int] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    """Slots that were given up."""
    events: int = 0
    points: dict[str, int] = field(default_factory=dict)
    """The sum of severities, under keys such as `SY conflict`."""
    links: dict[str, dict[str, int]] = field(default_factory=dict)

    def waiting(self) -> list[int]:
        return sorted(set(range(SLOTS_A_DAY)) - {*self.read, *self.lost})

    def add(self, slot: int, events: Iterable[NewsEvent], wanted: Collection[str]) -> bool:
        """Count a file whole or not at all, and only once. False if it was empty. No `wanted` means all countries."""
        if slot in self.read:
            return True
        total = 0
        points: Counter[str] = Counter()
        links = defaultdict[str, Counter[str]](Counter)
        for event in events:
            total += 1
            if event.country and (not wanted or event.country in wanted) and (kind := classify(event.code)):
                key = f"{event.country} {kind[0]}"
                points[key] += kind[1]
                if event.url.startswith(("http://", "https://")) and len(event.url) <= LONGEST_URL:
                    links[key][event.url] += kind[1] * event.mentions
        if not total:
            return False
        self.read.append(slot)
        self.events += total
        self.points = dict(Counter(self.points) + points)
        for key, weights in links.items():
            self.links[key] = _heaviest([self.links.get(key, {}), weights])
        return True


def _heaviest(parts: Iterable[dict[str, int]]) -> dict[str, int]:
    ranked = sorted({(-weight, url) for part in parts for url, weight in part.items()})
    best: dict[str, int] = {}
    for weight, url in ranked:
        if len(best) < LINKS_KEPT:
            best.setdefault(url, -weight)
    return best


def enough(streams: Collection[Stream]) -> bool:
    return all(len(stream.read) >= LEAST_SLOTS for stream in streams)


def countries_in(streams: Collection[Stream]) -> set[str]:
    return {key.split()[0] for stream in streams for key in stream.points}


def indices(dataset: str, day: int, streams: Collection[Stream], wanted: Collection[str]) -> Observations:
    """The day's shares. Each stream is scaled up to a whole day, so that one's gaps do not shift the mix."""
    scaled = [(stream, SLOTS_A_DAY / len(stream.read)) for stream in streams]
    everything = sum(stream.events * scale for stream, scale in scaled)
    series, values = [], []
    for country in sorted(wanted):
        for group in GROUPS:
            labels = (("country", countries.name(country)), ("group", group))
            series.append(Series(dataset, INDICATOR, Frequency.DAY, labels, Role.EVENT, origin=country))
            points = sum(stream.points.get(f"{country} {group}", 0) * scale for stream, scale in scaled)
            values.append(round(100_000 * points / everything))
    read, expected = sum(len(stream.read) for stream in streams), SLOTS_A_DAY * len(streams)
    flag = "" if read == expected else f"from {read} of {expected} news files"
    return Observations.build(series, range(len(series)), [day] * len(series), values, flag=[flag] * len(series))


def top_links(day: int, streams: Collection[Stream]) -> list[Link]:
    links = []
    for key in sorted({key for stream in streams for key in stream.links}):
        country, group = key.split()
        heaviest = _heaviest(stream.links.get(key, {}) for stream in streams)
        links += [Link(country, day, group, url, weight) for url, weight in heaviest.items()]
    return links
