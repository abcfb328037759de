"""The episodes of one series: which are open, and the events recorded during a step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from forenote.core.verdicts import Event, Kind, Rule, standing


def by_episode(events: Iterable[Event]) -> list[list[Event]]:
    """The standing events of each episode that has any."""
    episode = attrgetter("episode")
    kept = [standing(group) for _, group in groupby(sorted(events, key=episode), episode)]
    return [events for events in kept if events]


@dataclass
class Ledger:
    count: int = 0
    """How many events the series has had."""
    latest: dict[Rule, Event] = field(default_factory=dict)
    """For each rule, the last standing event: the alert of an open episode, or the closing of the one before."""
    new: list[Event] = field(default_factory=list)

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Ledger":
        last = sorted((episode[-1] for episode in by_episode(events)), key=attrgetter("number"))
        return cls(len(events), {event.rule: event for event in last})

    def open(self, rule: Rule) -> Event | None:
        """The last alert of the open episode."""
        event = self.latest.get(rule)
        return event if event and event.is_alert else None

    def record(self, event: Event) -> None:
        """Its number must be the next one."""
        self.count += 1
        self.new.append(event)
        if event.kind is not Kind.RETRACTED:
            self.latest[event.rule] = event

    def interleave(self, start: int) -> None:
        """Number the new events from position `start` on by period, as if each period had come alone."""
        first = self.count - len(self.new) + start + 1
        ordered = sorted(self.new[start:], key=attrgetter("period"))
        self.new[start:] = [event.replace(number=number) for number, event in enumerate(ordered, first)]
        self.latest |= {event.rule: event for event in self.new[start:]}
