"""Which sources' forecasts are out of date. It is asked after every poll, so it is cheap and imports no model."""

from sqlalchemy import Connection, func, select

from forenote.core.records import Role, digest
from forenote.store import forecasts
from forenote.store.tables.monitor import exclusions, progress, series


def due(connection: Connection, settings: str) -> dict[str, str]:
    """The datasets of counts that changed since their last refresh, the smallest first, each with its fingerprint."""
    marks = (func.count(), func.sum(progress.c.serial), func.max(progress.c.period), func.count(series.c.origin))
    query = select(series.c.dataset, series.c.role, *marks).join(progress, progress.c.series_id == series.c.id)
    rows = connection.execute(
        query.group_by(series.c.dataset, series.c.role).order_by(marks[0], series.c.dataset)
    ).all()
    left_out = list(connection.execute(select(func.count(), func.count(exclusions.c.lifted_at))).one())
    # News arrives every quarter of an hour, but matters to a forecast only by the week.
    drivers = sorted((name, role, newest // 7) for name, role, _, _, newest, origins in rows if origins)
    wanted = {
        name: digest(settings, number, int(changes), left_out, drivers if origins else ())
        for name, role, number, changes, _, origins in rows
        if role == Role.COUNT
    }
    done = forecasts.fingerprints(connection)
    return {name: fingerprint for name, fingerprint in wanted.items() if done.get(name) != fingerprint}
