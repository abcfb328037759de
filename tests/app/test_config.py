import pytest

from forenote.core.errors import SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.settings.config import load
from tests.support.monitor import SOURCE, channel

SYRIA = Series("applications", "first time", Frequency.WEEK, (("Citizen", "SY"), ("Office", "North 2")), origin="SY")


def loaded(folder, text, encoding="utf-8"):
    (folder / "forenote.toml").write_text(text, encoding)
    return load(folder / "forenote.toml")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SOURCE + "sensitivty = 3", 'source "applications": unknown setting "sensitivty": did you mean "sensitivity"?'),
        (SOURCE + 'shet = "x"', 'did you mean "sheet"?'),
        (SOURCE + "sensitivity = 11", "sensitivity: Input should be less than or equal to 10"),
        ("[[chanel]]", 'did you mean "channel"?'),
        ('[source]\nname = "a"', "write [[source]] with two brackets"),
        (SOURCE + SOURCE, 'two sources are named "applications"'),
        ('[[channel]]\nname = "a"', "give one of url, url_env and url_file"),
        ('[[route]]\nchannels = "dutty"\n' + channel("duty", "x"), 'The channels are: "duty"'),
        ("[[rule]]\nsensitivity = 3", "rule 1: match"),
        ('timezone = "Europe/Roma"', 'a name such as "Europe/Rome"'),
        ('[digest]\nat = "7am"', 'such as "07:00"'),
        ('path = "C:\\Users\\a.csv"', "single quotes"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_remedy(tmp_path, text, said):
    with pytest.raises(SettingsError, match=r"forenote\.toml") as caught:
        loaded(tmp_path, text)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        '[[channel]]\nname = "a"\nurl_env = "json://u:Zq9@127.0.0.1"',
        '[[channel]]\nname = "a"\nurl_file = "json://u:Zq9@127.0.0.1"',
        '[[channel]]\nname = "json://u:Zq9@127.0.0.1"',
        '[[channel]]\nname = "a"\nurl = ["json://u:Zq9@127.0.0.1"]',
        '[[channel]]\nname = "a"\nurl = json://u:Zq9@127.0.0.1',
        'database = "postgresql://u:Zq9@127.0.0.1/d"',
    ],
)
def test_a_misplaced_secret_is_not_repeated(tmp_path, text):
    with pytest.raises(SettingsError) as caught:
        loaded(tmp_path, text)
    assert "Zq9" not in str(caught.value)


def test_a_file_saved_by_notepad_loads(tmp_path):
    assert loaded(tmp_path, SOURCE.replace("\n", "\r\n"), "utf-8-sig").sources[0].name == "applications"
    with pytest.raises(SettingsError, match="UTF-8"):
        loaded(tmp_path, SOURCE, "utf-16")


def test_rules_are_layered_from_defaults_to_source_to_matching_series(tmp_path):
    text = f"""
        [detection]
        sensitivity = 3
        min_excess = 10
        {SOURCE}
        sensitivity = 4
        direction = "up"
        [[rule]]
        match = {{origin = "Syria"}}
        sensitivity = 8
        capacity = {{above = 900, per = "week"}}
    """
    policy = loaded(tmp_path, text).policy
    others = [Series(dataset, "x", Frequency.WEEK) for dataset in ("applications", "elsewhere")]
    found = [
        (one.sensitivity, one.min_excess, one.direction, bool(one.capacity)) for one in map(policy, [SYRIA, *others])
    ]
    assert found == [(8, 10, "up", True), (4, 10, "up", False), (3, 10, "both", False)]


@pytest.mark.parametrize(
    ("match", "takes"),
    [
        ({}, True),
        ({"origin": "Syrian Arab Republic"}, True),
        ({"citizen": ["Iraq", "Syria"], "source": "applications"}, True),
        ({"office": "north*"}, True),
        ({"series": SYRIA.id}, True),
        ({"office": "North"}, False),
        ({"office": "North ."}, False),
        ({"place": "Syria"}, False),
        ({"origin": "Syria", "frequency": "month"}, False),
    ],
)
def test_matching(match, takes):
    assert Match.of(match)(SYRIA) is takes
