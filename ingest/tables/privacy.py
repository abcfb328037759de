"""Forenote takes aggregates only. These checks refuse tables of individuals, and never repeat a cell."""

import re
from collections.abc import Sequence

from forenote.core import vocabulary
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.vocabulary import Words
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import Cell, as_text
from forenote.ingest.tables.grid import CellGrid, CellKind, kind_of
from forenote.ingest.tables.labels import holds_countries
from forenote.ingest.tables.layout import top_rows
from forenote.ingest.tables.table import Column, Table, combine

_NAME_OR_BIRTH = Words.of(
    "surname, first name, firstname, last name, lastname, given name, given names, family name, full name, forename",
    "applicant name, name of applicant, date of birth, birth date, birthdate, birthday, dob, d o b, date born, prénom",
    "nom de famille, date de naissance, vorname, nachname, familienname, geburtsdatum, apellido, apellidos, cognome",
    "fecha de nacimiento, data di nascita, data de nascimento, achternaam, voornaam, geboortedatum, nazwisko, imię",
    "data urodzenia, efternamn, förnamn, födelsedatum, επώνυμο, ημερομηνία γέννησης",
)
_REFERENCE = Words.of(
    *(
        f"{whose} {what}"
        for whose in ("case", "file", "passport", "person", "applicant", "application", "individual", "registration")
        for what in ("number", "no", "nr", "id", "ref", "reference")
    ),
    "caseid, national id, id number, aktenzeichen, azr nummer, passnummer, personnummer, pesel, numéro de dossier",
    "n dossier, número de expediente, codice fiscale, dossiernummer, v nummer",
)
_NAME = Words.of("name, names, nom, nombre, nome, naam, namn, person, applicant, client, beneficiary")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_IDENTIFIER = re.compile(r"(?=.*\d{4})[\w/-]{6,}")


def refuse_personal_columns(grid: CellGrid, name: str) -> None:
    """By the header alone, so that a large register is refused before its cells are looked at."""
    for row in top_rows(grid):
        cells = grid.row(row)
        kinds = [kind_of(cell) for cell in cells if cell != ""]
        if len(kinds) < 2 or kinds.count(CellKind.NUMBER) > 0:
            continue
        for at, header in enumerate(map(as_text, cells)):
            beneath = [grid.cells[code] for code in grid.codes[row + 1 : row + 200, at].tolist() if code]
            if beneath and _is_personal(header, beneath):
                raise _refusal(name, gettext('it has a column "%(header)s"', header=header))


def refuse_individual_rows(table: Table, counts: Sequence[Column], texts: Sequence[Column]) -> None:
    """By the content: counts that are all 1, or a column that differs in nearly every row and names someone."""
    if table.figures is not None:
        return
    size = len(table.rows)
    ones = all(set(column.texts) <= {"1", "1.0", ""} for column in counts)
    for column in texts:
        if len(column.cells) < max(3, 0.8 * size) or holds_countries(column):
            continue
        identifies = column.mostly_such(lambda cell: _IDENTIFIER.fullmatch(as_text(cell)))
        if _NAME.are(column.name) or (ones and size >= 10) or (identifies and not words.LABEL.within(column.name)):
            raise _refusal(
                table.name,
                gettext('"%(column)s" differs from row to row, as names and case numbers do', column=column.name),
            )
    if ones and size >= 20 and (len(texts) > 1 or combine((column.codes for column in table.columns), size)[1] < size):
        raise _refusal(table.name, gettext("every count is 1"))


def refuse_personal_labels(when: Sequence[Column], labels: Sequence[Column], name: str) -> None:
    """Where rows are counted, these columns are all that is kept, so none of them may point to a person."""
    for column in (*when, *labels):
        named = _NAME_OR_BIRTH.within(column.name) and not vocabulary.ORIGIN.within(column.name)
        personal = named or _REFERENCE.within(column.name)
        if column in labels and not personal and not holds_countries(column):
            filled = len(column.codes) - column.count(CellKind.BLANK)
            # Few rows may all differ in their office or age, but not many.
            fewest = 50 if words.LABEL.are(column.name) else 10
            personal = (
                _NAME.are(column.name)
                or len(column.cells) >= max(fewest, 0.8 * filled)
                or column.mostly_such(lambda cell: _EMAIL.fullmatch(as_text(cell)) or len(as_text(cell)) > 100)
            ) and not vocabulary.AGE.are(column.name)
        if personal:
            raise InputError(
                gettext(
                    '"%(column)s" looks as if it tells persons apart, and Forenote keeps aggregate counts only. '
                    "Name coarser columns with --date and --by, such as the day of registration and the "
                    "nationality.",
                    column=column.name,
                ),
                name,
            )


def _is_personal(header: str, beneath: Sequence[Cell]) -> bool:
    if len(header) > 40:
        return False
    if _REFERENCE.within(header):
        # `Case numbers` could be counts, which are small or repeat.
        long = sum(kind_of(cell) is not CellKind.NUMBER or len(as_text(cell)) > 4 for cell in beneath)
        return 2 * len(set(beneath)) > len(beneath) and (2 * long > len(beneath) or len(set(beneath)) == len(beneath))
    if _NAME_OR_BIRTH.within(header) and not vocabulary.ORIGIN.within(header):
        counted = sum(kind_of(cell) is CellKind.NUMBER and len(as_text(cell)) < 5 for cell in beneath)
        return 2 * counted < len(beneath)
    return len(beneath) > 2 and all(_EMAIL.fullmatch(as_text(cell)) for cell in beneath) and len(set(beneath)) > 20


def _refusal(name: str, why: str) -> InputError:
    return InputError(
        gettext(
            "looks like one row a person: %(why)s. Forenote takes aggregate counts only. To count the rows and "
            "keep nothing else of them, give --count-rows, with --date and --by. If it is not about persons, "
            "rename or delete that column.",
            why=why,
        ),
        name,
    )
