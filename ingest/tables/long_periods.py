"""Quarters and years, as publishers write them in one cell."""

import re
from typing import NamedTuple

from forenote.core import periods
from forenote.core.countries import fold
from forenote.core.periods import Frequency
from forenote.core.vocabulary import Words
from forenote.ingest.tables import words
from forenote.ingest.tables.month_names import ENGLISH_MONTHS, month_number

YEAR_TYPE = "year type"
"""The label that says so, where a table's years are not calendar years."""
FISCAL_YEAR = "fiscal year"
"""Its value where the table does not say in which month they end."""

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_FILLERS = Words.of("st, nd, rd, th, e, er, re, eme, ste, o, de, del, of, the, to, bis, a, al, au, tot, m, in")
_LETTERS = {"q", "t", "k"}
_QUARTER_WORDS = words.QUARTER.phrases | _LETTERS | {"trim", "kv", "kvt", "vj", "cet"}
_ORDINALS = {
    word: number
    for number, spellings in enumerate(
        (
            "1 01 i first premier primer primo erstes",
            "2 02 ii second deuxieme segundo secondo zweites",
            "3 03 iii third troisieme tercer terzo drittes",
            "4 04 iv fourth quatrieme cuarto quarto viertes",
        ),
        1,
    )
    for word in spellings.split()
}
_ENDING = re.compile(
    r"(?P<unit>year|12 months|twelve months|quarter|3 months|three months) (ending|ended|end|to) (in )?"
)
_SHORT_ENDING = re.compile(r"(?P<unit>[yq]) ?e ")
_CALENDAR_YEAR = re.compile(r"(\d{4}) ?(jj00|a1?)|(?:cy|calendar year|year|jahr|annee|jaar|ano|anno) ?(\d{4})")
_FISCAL = re.compile(r"(?:fy|fiscal year|financial year) ?(?:(\d\d|\d{4}) )?(\d\d|\d{4})")
_TWO_YEARS = re.compile(r"(\d{4}) ?[-/–] ?(\d\d|\d{4})")
_HALF = re.compile(
    r"(\d{4} ?)?((h|hj|half|semester|semestre) ?0?[12]"
    r"|[12] ?(e|er|st|nd)? (half|halbjahr|halfjaar|semestre))( ?\d{2,4})?"
)


class LongPeriod(NamedTuple):
    span: Frequency
    year: int
    month: int = 1
    """The one that it starts in."""
    year_type: str = ""
    """Of a year that is no calendar year, such as `year ending June`. It goes by the year in which it ends."""


def long_period(text: str) -> LongPeriod | None:
    """`2024-Q3`, `3. Quartal 2024`, `Jul-Sep 2024`, `2024JJ00`, `Year ending June 2024` or `FY2024`."""
    if not any(map(str.isalpha, text)):
        # With a number up to 53, it is more likely a month or a week.
        found = _TWO_YEARS.fullmatch(text)
        return split_year(text) if found and int(found[2]) > 53 else None
    if not any(map(str.isdecimal, text)):
        return None
    plain = fold(text)
    if found := _CALENDAR_YEAR.fullmatch(plain):
        return LongPeriod(Frequency.YEAR, int(found[1] or found[3]))
    if found := _FISCAL.fullmatch(plain):
        return LongPeriod(Frequency.YEAR, _full_year(found[2]), year_type=FISCAL_YEAR)
    tokens = _TOKEN.findall(plain)
    if len(tokens) < 3:
        return None
    if found := _ENDING.match(plain) or _SHORT_ENDING.match(plain):
        return _ending(found["unit"], _TOKEN.findall(plain[found.end() :]))
    years = [token for token in tokens if len(token) == 4 and token.isdecimal()]
    if not years and "q" in tokens and len(tokens[-1]) == 2 and tokens[-1].isdecimal() and tokens[-1] not in _ORDINALS:
        years = tokens[-1:]
    rest = _telling([token for token in tokens if token not in years])
    if len(years) != 1:
        return None
    if (months := _months(rest)) is not None:
        # A range that runs over New Year is written with the year of its end.
        return between(12 * (_full_year(years[0]) - (months[1] < months[0])) + months[0] - 1, months)
    number = _numbered(rest)
    return LongPeriod(Frequency.QUARTER, _full_year(years[0]), 3 * number - 2) if number else None


def between(first: int, months: tuple[int, int]) -> LongPeriod | None:
    """The quarter or year from one month to another. `first` counts the months since the year 0."""
    length = (months[1] - months[0]) % 12 + 1
    if length == 3 and first % 3 == 0:
        return LongPeriod(Frequency.QUARTER, first // 12, months[0])
    return LongPeriod(Frequency.YEAR, (first + 11) // 12, year_type=year_ending(months[1])) if length == 12 else None


def year_ending(month: int) -> str:
    return "" if month == 12 else f"year ending {ENGLISH_MONTHS[month - 1]}"


def end_of_year(year_type: str, period: int) -> int:
    """The day after a year's last. One whose months are not known is taken to last until December."""
    months = next((month for month in range(1, 12) if year_ending(month) == year_type), 12)
    return periods.after(Frequency.MONTH, period, months)


def split_year(text: str) -> LongPeriod | None:
    """`2023/24`. One such cell may as well be a month or a week, as `2011-12` is."""
    found = _TWO_YEARS.fullmatch(text)
    if found and str(int(found[1]) + 1).endswith(found[2]):
        return LongPeriod(Frequency.YEAR, int(found[1]) + 1, year_type=FISCAL_YEAR)
    return None


def quarter_number(text: str, bare: bool = False) -> int | None:
    """Of `Q3`, `3rd quarter` or `Jul-Sep`, whose year stands elsewhere. With `bare`, also of `3` or `III`."""
    if len(text) > 40:
        return None
    tokens = _telling(_TOKEN.findall(fold(text.removesuffix(".0"))))
    if (months := _months(tokens)) is not None:
        return months[1] // 3 if months[1] - months[0] == 2 and months[1] % 3 == 0 else None
    return _ORDINALS.get(tokens[0]) if bare and len(tokens) == 1 else _numbered(tokens)


def is_fiscal_quarter(text: str) -> bool:
    """`FY24 Q1` or `2023/24 Q1`, which does not say what months it covers."""
    rest = re.sub(r"(?i)fy ?\d{2,4}([-/]\d{2,4})?|\d{4}[-/–]\d{2,4}", "", text)
    return rest != text and quarter_number(rest) is not None


def is_half_year(text: str) -> bool:
    return bool(_HALF.fullmatch(fold(text)))


def _telling(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in _FILLERS.phrases]


def _numbered(tokens: list[str]) -> int | None:
    if len(tokens) != 2:
        return None
    unit, number = tokens if tokens[0] in _QUARTER_WORDS else reversed(tokens)
    return _ORDINALS.get(number) if unit in _QUARTER_WORDS else None


def _months(tokens: list[str]) -> tuple[int, int] | None:
    """The ends of a range of months. They count for more than a number before them, as in `Q1 (Apr to Jun)`."""
    names = tokens[2:] if len(tokens) == 4 and _numbered(tokens[:2]) else tokens
    if len(names) == 2 and (first := month_number(names[0])) and (last := month_number(names[1])):
        return first, last
    return None


def _ending(unit: str, tokens: list[str]) -> LongPeriod | None:
    """After `Year ending` or `Quarter ending`: a month and a year, perhaps with a day before them."""
    if len(tokens) < 2 or not (tokens[-1].isdecimal() and len(tokens[-1]) in (2, 4)):
        return None
    if len(tokens) > 4 or not (month := month_number(tokens[-2])):
        return None
    first = 12 * _full_year(tokens[-1]) + month - (12 if unit.startswith(("y", "12", "twelve")) else 3)
    return between(first, (first % 12 + 1, month))


def _full_year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else 2000 + int(digits)
