"""How many episodes are open, for the overview and `/status`."""

from collections.abc import Sequence
from dataclasses import dataclass

from forenote.core.verdicts import Event, Level
from forenote.store.listings import episodes
from forenote.store.listings.series import Sums
from forenote.web.site import site, snapshot


@dataclass(frozen=True)
class OpenCounts:
    """`severe`, `new`, `unacknowledged` and `easing` are among the rises. One that is easing is not severe."""

    rises: int
    severe: int
    new: int
    unacknowledged: int
    falls: int
    watches: int
    easing: int


def open_counts(*choices: Sums) -> list[OpenCounts]:
    """For each choice: with the episodes of derived sums, without them, or only those."""
    opened, (new, handled) = site().situation().open, episodes.new_and_handled(snapshot())

    def counted(sums: Sums) -> OpenCounts:
        def chosen(alerts: Sequence[Event]) -> list[Event]:
            return [alert for alert in alerts if sums == "with" or alert.series.derived == (sums == "only")]

        rises = chosen(opened.rises)
        return OpenCounts(
            rises=len(rises),
            severe=sum(alert.level is Level.SEVERE and alert.episode not in opened.easing for alert in rises),
            new=sum(alert.episode in new for alert in rises),
            unacknowledged=sum(alert.episode not in handled for alert in rises),
            falls=len(chosen(opened.falls)),
            watches=len(chosen(opened.watches)),
            easing=sum(alert.episode in opened.easing for alert in rises),
        )

    return list(map(counted, choices))
