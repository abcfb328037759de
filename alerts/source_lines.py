"""What a template is told about sources and their faults."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from forenote.reports import sentences, words
from forenote.reports.language import N_, _
from forenote.reports.masking import Mask
from forenote.reports.phrases import place_in, said
from forenote.store import Connection, freshness
from forenote.store.faults import Fault, Trouble

_CONDITIONS = {
    # Translators: This is the state of a source, in a table.
    "fresh": N_("fresh"),
    "failing": N_("failing"),
    "held": N_("held"),
    "overdue": N_("overdue"),
    "rejected": N_("rejected"),
    "waiting": N_("waiting"),
    "old": N_("old"),
    "incomplete": N_("incomplete"),
    "retired": N_("retired"),
}


@dataclass(frozen=True)
class SourceLine:
    """What a template is told about a source."""

    name: str
    credit: str
    condition: str
    series: int
    rejected: int
    latest: str
    """Its last period in words, or empty."""
    last_day: date | None
    age: int
    """Days since that period ended. Negative while it is under way."""
    received: datetime | None
    detail: str = ""
    """Why it is failing, held or rejected."""

    @property
    def condition_in_words(self) -> str:
        return _(_CONDITIONS.get(self.condition, self.condition))


def source_lines(connection: Connection, zone: tzinfo, now: datetime) -> dict[str, SourceLine]:
    """For the sources in the settings and those that other systems send, by name."""
    return {
        name: SourceLine(
            *(
                name,
                status.credit or name,
                status.condition,
                status.series,
                status.rejected,
                said(status.latest),
                status.last_day,
            ),
            age=(now.astimezone(zone).date() - status.last_day).days if status.last_day else 0,
            received=status.changed_at.astimezone(zone) if status.changed_at else None,
            detail=status.detail,
        )
        for name, status in sorted(freshness.watched(connection, now).items())
    }


@dataclass(frozen=True)
class ShownFault(Fault):
    name: str = ""
    """The series that has stopped, or that rises in a held release. For a drift, the two sources."""
    gist: str = ""
    """What an analyst decided, without what follows from it."""


def shown_faults(faults: Iterable[Fault], mask: Mask) -> list[Fault]:
    """Masked, translated, and each text only once: all the series of a post that has stopped have the same text."""
    distinct = {(fault.kind, fault.source or fault.subject, fault.text): fault for fault in faults if fault.text}
    return [_shown(fault, mask) for fault in distinct.values()]


def _shown(fault: Fault, mask: Mask) -> ShownFault:
    text = mask.remark(fault.source, fault.text) if fault.kind in sentences.QUOTING else fault.text
    # A fault that an earlier version stored has no such place, and its English text begins with the name.
    name, gist = place_in(text, "name") or text.partition(": ")[0], place_in(text, "decision") or said(text)
    if fault.kind is Trouble.DRIFT:  # Its subject is the key under which it is stored, and so stays English there.
        name = words.joined([fault.source, fault.subject.removeprefix(f"{fault.source} and ")])
    return ShownFault(fault.kind, fault.subject, fault.source, said(text), fault.since, fault.page, name, gist)
