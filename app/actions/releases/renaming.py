"""Stored series carry on under new names."""

from collections.abc import Sequence

from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.ingest.gate import renaming
from forenote.ingest.gate.renaming import Rename
from forenote.settings.config import Config
from forenote.store import Connection, renames, sources
from forenote.store import series as stored_series
from forenote.store.renames import Names


def carry_on(
    connection: Connection, source: str, chosen: Sequence[Rename], given: Sequence[Series], config: Config
) -> dict[str, tuple[Names, Names]]:
    """Give a source's stored series their new names, derived sums too. Gives each one's names before and after."""
    known, described = stored_series.of_dataset(connection, source), {series.key: series for series in given}
    pairs = [
        (old, described.get(new.key, new))
        for old, new in zip(known, renaming.renamed(known, chosen), strict=True)
        if new.key != old.key
    ]
    last_periods = sources.last_periods(connection, source)
    matches = [
        (gettext("Route %(number)s", number=number), route.match) for number, route in enumerate(config.routes, 1)
    ]
    matches += [("A rule", match) for match, _ in config.policy.layers]
    taken = {series.key for series in known if series.id in last_periods} - {old.key for old, _ in pairs}
    for old, new in pairs:
        if new.key in taken:
            raise ForenoteError(
                gettext(
                    '"%(title)s" has figures of its own, so "%(other_title)s" cannot take its name.',
                    title=new.title,
                    other_title=old.title,
                )
            )
        taken.add(new.key)
        for name, match in matches:
            if match(old) and not match(new.with_id(old.id)):
                raise ForenoteError(
                    gettext(
                        '%(name)s (%(match)s) would no longer match "%(title)s". Give it the new name in the '
                        "settings first.",
                        name=name,
                        match=match,
                        title=old.title,
                    )
                )
    if pairs:
        renames.save(connection, {old.id: new for old, new in pairs})
    return {old.id: (Names.of(old), Names.of(new)) for old, new in pairs}
