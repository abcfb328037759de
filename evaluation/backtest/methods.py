"""Every method as a dial: a number in, alerts out. Zero is its usual setting, and higher gives more alerts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, partial

from forenote.core.records import Bools
from forenote.detectors.rules import DETECTORS, Policy, Rules
from forenote.evaluation.panel import PolicyRuns, ScoringPanel
from forenote.evaluation.peers import PEERS
from forenote.evaluation.peers.base import Alerter, Peer

FORENOTE = "Forenote"
_SENSITIVITY_A_STEP = 4.0
_THRESHOLD_A_STEP = 0.6


class Family(StrEnum):
    OWN = "own"
    DETECTOR = "detector"
    PEER = "peer"
    CHANCE = "chance"


@dataclass(frozen=True)
class Method:
    name: str
    family: Family
    about: str


Dial = Callable[[float], Bools]

CHANCE = Method("Chance", Family.CHANCE, "The same number of alerts, in periods drawn at random.")


def dials(panel: ScoringPanel, policy: Policy, quiet: int) -> Iterator[tuple[Method, Dial]]:
    """Forenote under the policy first. A peer is prepared only when its turn comes, and keeps `quiet` months."""
    runs = PolicyRuns(panel, policy)
    yield Method(FORENOTE, Family.OWN, "With your settings."), partial(_turned, runs, policy, None)
    for name, detector in DETECTORS.items():
        title = f"{detector.title[0].upper()}{detector.title[1:]} alone"
        method = Method(title, Family.DETECTOR, f"Forenote with --detector {name} --direction up.")
        yield method, partial(_turned, runs, policy, name)
    for peer in PEERS:
        yield Method(peer.name, Family.PEER, peer.about), _peer(peer, panel, policy, quiet)


def count() -> int:
    return 1 + len(DETECTORS) + len(PEERS)


def _turned(runs: PolicyRuns, policy: Policy, detector: str | None, dial: float) -> Bools:
    @cache
    def turn(rules: Rules) -> Rules:
        changes = {
            "sensitivity": rules.sensitivity + _SENSITIVITY_A_STEP * dial,
            "detector": detector or rules.detector,
        }
        # Falls are not scored, and leaving them out of a single detector's run saves half of its time.
        upward = {"direction": "up"} if detector and rules.direction == "both" else {}
        return rules.model_copy(update=changes | upward)

    return runs.panel.marked(runs.alerts(lambda series: turn(policy(series))))


def _peer(peer: Peer, panel: ScoringPanel, policy: Policy, quiet: int) -> Dial:
    alerter = Alerter(peer, panel.counts, panel.frequency)
    least = [policy(series).min_excess for series in panel.series]
    return lambda dial: alerter.alerts(peer.threshold * _THRESHOLD_A_STEP**dial, least, quiet)
