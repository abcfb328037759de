"""The translators' catalogue holds every text that the code asks for."""

import ast
import re
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.reports import language, pages, words

ROOT = Path(__file__).parents[2]


def asked_for():
    """Also within f-strings, where Babel finds none on Python 3.11."""
    for folder in ("alerts", "app", "evaluation", "reports"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                is_marked = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "N_", "ngettext")
                if is_marked and isinstance(node.args[0], ast.Constant):
                    yield node.args[0].value


def test_a_week_gets_the_article_that_its_german_sentence_needs():
    with language.speaking("de"):
        week = words.period(Frequency.WEEK, periods.parse("2024-03-04"))
        assert language._("since %(period)s") % {"period": week} == "seit der Woche vom 4. März 2024"
        page = pages.environment().from_string('{{ _("Evidence for %(period)s", period=week) }}')
        assert page.render(week=f"{week} <b>") == "Belege für die Woche vom 4. März 2024 &lt;b&gt;"


def test_no_error_of_a_reader_source_or_channel_is_plain_english():
    """These reach the page and the notices, in branches that no test renders."""
    root = Path(__file__).parents[2]
    paths = [*(root / "ingest").rglob("*.py"), *(root / "alerts").glob("*.py")]
    plain = [
        f"{path.name}:{node.lineno}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("InputError", "FetchError", "NotDelivered", "TooFewDates", "Reject"))
        and any(isinstance(given, ast.JoinedStr | ast.Constant) and " " in ast.unparse(given) for given in node.args)
    ]
    assert plain == []


def test_the_catalogue_is_up_to_date():
    with (ROOT / "reports/catalogues/forenote.pot").open("rb") as file:
        listed = {message.id[0] if message.pluralizable else message.id for message in read_po(file)}
    assert not set(asked_for()) - listed, "Run `python make.py catalogue`."


def entries(name):
    with (language.CATALOGUES / name).open("rb") as file:
        catalogue = read_po(file)
    return catalogue, {(entry.context, forms(entry.id)): entry for entry in catalogue if entry.id}


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def marks(text):
    return set(re.findall(r"%\(\w+\)\w", text)), sorted(re.findall(r"</?\w[^>]*>", text))


@pytest.mark.parametrize("code", language.available()[1:])
def test_no_entry_of_a_language_is_missing_or_mismatched(code):
    (catalogue, own), wrong = entries(f"{code}.po"), []
    for context, english in entries("forenote.pot")[1]:
        entry = own.get((context, english))
        texts = forms(entry.string) if entry and not entry.fuzzy else ()
        is_whole = all(texts) and len(texts) == (catalogue.num_plurals if len(english) > 1 else 1)
        if not is_whole or any(marks(text) not in map(marks, english) for text in texts):
            wrong.append(english[0])
    assert wrong == []


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("de", ["1.234.567", "−1.000,5", "2,5", "1.000\xa0%", "70\xa0%", "Ägypten"]),
        ("fr", ["1\u202f234\u202f567", "−1\u202f000,5", "2,5", "1\u202f000\xa0%", "70\xa0%", "Égypte"]),
    ],
)
def test_numbers_and_countries_follow_the_language(code, written):
    with language.speaking(code):
        numbers = [
            words.number(1234567),
            words.signed(-1000.5, 1),
            words.figure(2.5),
            words.percent(10),
            words.rate(70),
        ]
        assert [*map(words.plain, numbers), words.country_label("Egypt")] == written


def test_an_entry_that_would_fail_stays_english(tmp_path, monkeypatch):
    texts = {"%(day)s": "%(Tag)s", "%(count)s left": "%(count)s zu 5 %", "empty": "", "never": "nie"}
    lines = (f'msgid "{english}"\nmsgstr "{own}"\n' for english, own in texts.items())
    (tmp_path / "de.po").write_text("\n".join(lines), "utf-8")
    monkeypatch.setattr(language, "CATALOGUES", tmp_path)
    with language.translated(language._Catalogue("de")):
        assert list(map(language._, texts)) == ["%(day)s", "%(count)s left", "empty", "nie"]
