"""The monthly situation report, from a monitor's store."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from os import PathLike
from pathlib import Path

from forenote.core import SETTINGS_FILE, periods
from forenote.core.errors import ForenoteError, InputError
from forenote.core.phrases import gettext
from forenote.core.whatif import Comparison
from forenote.reports.document import Document, html
from forenote.reports.files import refuse_overwriting, write_files
from forenote.reports.language import speaking
from forenote.reports.monthly import PARTS, compose
from forenote.reports.monthly.scenarios import Failed
from forenote.reports.sum_masking import SumMask
from forenote.settings.config import Config, load
from forenote.situation.monthly import gather
from forenote.situation.monthly.facts import Month
from forenote.situation.monthly.months import month_after
from forenote.store import Connection, forecasts, freshness, scenarios

FORMATS = ("html", "docx", "pdf")


class NoFiguresError(InputError):
    """The store has nothing for the month, or had nothing by then."""


def report(
    month: str,
    format: str | Sequence[str] = "docx",
    *,
    config: str | PathLike[str] | Config = SETTINGS_FILE,
    out: str | PathLike[str] | None = None,
    as_of: date | None = None,
    sources: Sequence[str] = (),
    comments: Mapping[str, str] | None = None,
    template: str | PathLike[str] | None = None,
    exact: bool = False,
    language: str | None = None,
) -> list[Path]:
    """Write the situation report for a month such as `2015-09`, and its workbook. Gives the files.

    `format` is `docx`, `pdf` or `html`, or several. `as_of` takes the figures as known at the end of that day, or at
    that time. `sources` chooses sources, of which the first leads. `comments` has a text for any part, such as
    `summary`. `template` is the unit's own Word file. With `exact`, small counts are not masked.
    `language` is a code such as `de`, and by default the unit's.
    """
    settings = config if isinstance(config, Config) else load(Path(config))
    formats, word_file = [format] if isinstance(format, str) else format, Path(template) if template else None
    if isinstance(location := settings.store_location(), Path) and not location.exists():
        raise InputError("Nothing is stored yet. Start with `forenote run --once`.")
    chosen, now = [sources] if isinstance(sources, str) else sources, datetime.now(UTC)
    with settings.open_store() as store, store.read() as connection:
        made = files(connection, settings, now, month, formats, as_of, chosen, comments, word_file, exact, language)
    folder = Path(out) if out else settings.folder / settings.digest.folder
    refuse_overwriting(folder, made, [word_file])
    write_files(folder, made)
    return [folder / name for name in made]


def files(
    connection: Connection,
    settings: Config,
    now: datetime,
    month: str,
    formats: Sequence[str],
    as_of: date | None = None,
    sources: Sequence[str] = (),
    comments: Mapping[str, str] | None = None,
    template: Path | None = None,
    exact: bool = False,
    language: str | None = None,
) -> dict[str, bytes]:
    """By their names, the report in each format, and then the workbook."""
    _check(month, formats, comments or {}, template)
    known_at, chosen = _instant(as_of, settings) if as_of else None, _sources(connection, settings, sources, now)
    if known_at and known_at > now:  # The end of today, or a day to come, would date the report ahead.
        known_at = now.astimezone(settings.zone)
    facts = gather(connection, periods.parse(month), now, chosen, settings.forecast, known_at)
    _require_figures(facts, month)
    mask = SumMask.begin(connection, 0 if exact else settings.alerts.mask_below)
    stem = f"report-{month}" + (f"-as-of-{known_at:%Y-%m-%d}" if known_at else "") + "-exact" * exact
    language = language or settings.language
    stem += f"-{language}" * (language != settings.language)
    runs = list(_scenarios(connection, settings, chosen, month_after(facts.month), known_at))
    with speaking(language):
        document, book = compose(facts, mask, comments or {}, now, settings.zone, runs)
        written = {f"{stem}.{ending}": _written(document, ending, template) for ending in formats}
    return written | {f"{stem}.xlsx": book}


def _scenarios(
    connection: Connection, settings: Config, sources: Sequence[str], before: int, known_at: datetime | None
) -> Iterator[Comparison | Failed]:
    """Those that are marked for the report, run on the figures up to the month's end. One that fails says why."""
    wanted = [kept for kept in scenarios.listing(connection) if kept.in_report and kept.subject.source in sources]
    if not wanted:
        return
    from forenote.api.whatif import stored_baseline  # The models are slow to import.
    from forenote.forecasting.whatif.running import compare

    baselines = {}
    for kept in wanted:
        try:
            if (key := kept.subject.model_dump_json()) not in baselines:
                baselines[key] = stored_baseline(connection, settings, kept.subject, before, known_at)
            yield compare(baselines[key], [kept.scenario])
        except ForenoteError as error:
            yield Failed(kept.scenario.name, error.args[0])


def _check(month: str, formats: Sequence[str], comments: Mapping[str, str], template: Path | None) -> None:
    if not re.fullmatch(r"(19|2[0-9])[0-9]{2}-(0[1-9]|1[0-2])", month):
        raise InputError(gettext('"%(month)s" is no month. Write it as 2015-09.', month=month))
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InputError(f'There is no format "{unknown[0]}". The formats are: {", ".join(FORMATS)}.')
    if unknown := [name for name in comments if name not in PARTS]:
        raise InputError(f'The report has no part "{unknown[0]}" to comment on. The parts are: {", ".join(PARTS)}.')
    if template and "docx" not in formats:
        raise InputError("A Word template needs the format docx.")


def _instant(as_of: date, settings: Config) -> datetime:
    if not isinstance(as_of, date):
        raise InputError("Give as_of as a date, such as datetime.date(2015, 10, 20).")
    given = as_of if isinstance(as_of, datetime) else datetime.combine(as_of, time.max)
    return given if given.tzinfo else given.replace(tzinfo=settings.zone)


def _sources(connection: Connection, settings: Config, wanted: Sequence[str], now: datetime) -> list[str]:
    """Those that count people, in the order of the settings."""
    counting = set(forecasts.datasets(connection)) & set(freshness.watched(connection, now))
    known = [name for name in (*(source.name for source in settings.sources), *sorted(counting)) if name in counting]
    if unknown := [name for name in wanted if name not in counting]:
        names = ", ".join(dict.fromkeys(known)) or "none"
        raise InputError(f'No source "{unknown[0]}" has counts in the store. Those that do are: {names}.')
    return list(dict.fromkeys(wanted or known))


def _require_figures(facts: Month, month: str) -> None:
    if not any(line.month.reported for line in (*(total.line for total in facts.totals), *facts.others)):
        if facts.known_at:
            raise NoFiguresError(
                gettext(
                    "The store had no figures for %(month)s by %(day)s. `forenote status` shows each source's last.",
                    month=month,
                    day=facts.known_at.date(),
                )
            )
        raise NoFiguresError(
            gettext("The store had no figures for %(month)s. `forenote status` shows each source's last.", month=month)
        )


def _written(document: Document, ending: str, template: Path | None) -> bytes:
    """Each library is slow to import, and most calls want one."""
    if ending == "docx":
        from forenote.reports.document_word import word

        return word(document, template)
    if ending == "pdf":
        from forenote.reports.document_pdf import pdf

        return pdf(document)
    return html(document).encode()
