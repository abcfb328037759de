"""One rise is told once. A sum that only repeats what a part's alert says is no news of its own."""

from collections.abc import Callable, Sequence

from forenote.alerts.routing import Facts
from forenote.alerts.settings import Route
from forenote.core.verdicts import Event, Rule
from forenote.situation import stored
from forenote.situation.stories import ONE_PART, shares
from forenote.store import Connection, current

_OPEN_ALREADY = 0.5
"""A sum that has just been derived is no news if parts that were open already hold this much of its excess."""


class Inhibition:
    def __init__(self, connection: Connection, among: Sequence[Facts], is_dealt_with: Callable[[Event], bool]) -> None:
        """`is_dealt_with` tells the alerts that an analyst wants to hear no more of."""
        self._is_dealt_with = is_dealt_with
        self._inherited = {facts.series for facts in among if facts.inherited}
        self._parts: dict[str, list[tuple[Event, float]]] = {}
        """For each sum's episode, the open alerts of its parts, each with its share of the sum's excess."""
        sums = {facts.alert for facts in among if facts.alert and facts.series.total and facts.alert.rule is Rule.TREND}
        if not sums:
            return
        alerts = [episode.alert for episode in current.open_episodes(connection)]
        judged = stored.of_sums(connection, list(sums)).knowing(alerts)
        standing = {(event.series, event.direction): event for event in alerts if event.rule is Rule.TREND}
        for alert in sums:
            latest = judged.since(alert)
            self._parts[alert.episode] = [
                (own, (part.value - part.usual) / ((latest.value - latest.usual) or 1))
                for part in shares(judged, alert, latest, judged.parts(alert.series))
                if (own := standing.get((part.series, alert.direction)))
            ]

    def inhibits(self, facts: Facts, routes: Sequence[Route]) -> bool:
        """For a recipient with these routes. A publisher's own total is an echo only of what is dealt with."""
        if not facts.alert:
            return facts.series.derived
        parts = self._parts.get(facts.alert.episode, ())
        dealt_with = sum(share for alert, share in parts if self._is_dealt_with(alert))
        heard = {
            alert.series: share
            for alert, share in parts
            if facts.series.derived and not self._is_dealt_with(alert) and _is_routed(routes, alert)
        }
        earlier = sum(share for series, share in heard.items() if series not in self._inherited)
        if facts.inherited and dealt_with + earlier >= _OPEN_ALREADY:
            return True
        return dealt_with + max(heard.values(), default=0) >= ONE_PART


def _is_routed(routes: Sequence[Route], alert: Event) -> bool:
    return any(route.match(alert.series) and alert.level.rank >= route.level.rank for route in routes)
