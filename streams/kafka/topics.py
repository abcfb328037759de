"""Forenote's topics, and which partition a series lives in."""

from dataclasses import dataclass
from typing import NamedTuple

from forenote.core.records import Role, Series
from forenote.streams.kafka.settings import KafkaSettings

_BY_ROLE = {Role.COUNT: "counts", Role.EVENT: "events", Role.SEARCH: "trends"}


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic} partition {self.number}"


@dataclass(frozen=True)
class Topics:
    settings: KafkaSettings

    @property
    def inbox(self) -> str:
        return self._named("inbox")

    @property
    def episodes(self) -> str:
        return self._named("episodes")

    @property
    def rejected(self) -> str:
        return self._named("rejected")

    @property
    def judged(self) -> list[str]:
        return [self._named(name) for name in _BY_ROLE.values()]

    @property
    def consumed(self) -> list[str]:
        return [*self.judged, self.inbox]

    @property
    def sizes(self) -> dict[str, int]:
        """Every topic, and the partitions that it needs. One in the inbox keeps every sender's order."""
        single = dict.fromkeys((self.inbox, self.episodes, self.rejected), 1)
        return dict.fromkeys(self.judged, self.settings.partitions) | single

    def of(self, series: Series) -> Partition:
        """It follows from the settings, not from the broker, so partitions added there move no series."""
        return Partition(self._named(_BY_ROLE[series.role]), int(series.id, 16) % self.settings.partitions)

    def _named(self, name: str) -> str:
        return f"{self.settings.prefix}.{name}"
