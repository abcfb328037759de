"""The translators' catalogue holds every text that the code asks for."""

import ast
from pathlib import Path

from babel.messages.pofile import read_po

ROOT = Path(__file__).parents[2]


def asked_for():
    """Also within f-strings, where Babel finds none on Python 3.11."""
    for folder in ("alerts", "app", "evaluation", "reports"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                is_marked = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "N_", "ngettext")
                if is_marked and isinstance(node.args[0], ast.Constant):
                    yield node.args[0].value


def test_the_catalogue_is_up_to_date():
    with (ROOT / "reports/catalogues/forenote.pot").open("rb") as file:
        listed = {message.id[0] if message.pluralizable else message.id for message in read_po(file)}
    assert not set(asked_for()) - listed, "Run `python make.py catalogue`."
