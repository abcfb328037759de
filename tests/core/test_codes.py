import pytest

from forenote.core.codes import in_words


@pytest.mark.parametrize(
    ("column", "label", "word"),
    [
        ("origin", "OOO", "unspecified"),
        ("Nationality", "STL", "stateless"),
        ("citizen", "STLS", "stateless"),
        ("coo", "SYR", "Syria"),
        ("citizen", "EXT_EU27_2020", "outside the EU27"),
        ("age", "Y14-17", "aged 14 to 17"),
        ("sex", "T", ""),
        ("office", "STL", "STL"),
        ("Nationality", "CUBA", "CUBA"),
    ],
)
def test_a_code_becomes_a_word_under_its_own_column(column, label, word):
    assert in_words(column, label) == word
