from pathlib import Path

from click.testing import CliRunner

from forenote.cli import main
from forenote.settings.config import load

TABLE = "month,people\n2024-01,5\n2024-02,7\n2024-03,6\n"


def init(folder, *options):
    result = CliRunner().invoke(main, ["init", "--config", str(folder / "forenote.toml"), *options])
    assert result.exit_code == 0, result.output
    return result.output, load(folder).sources


def test_every_file_becomes_a_source_with_a_name_of_its_own(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.csv", "B_2023.csv", "b_2024.csv", "b 2025.xlsx")]
    for path in paths:
        Path(path).write_text(TABLE)
    said, sources = init(tmp_path, *(word for path in [*paths, paths[0]] for word in ("--file", path)))
    assert [(one.name, one.path) for one in sources] == list(zip(["a", "B", "own-b", "b-2"], paths, strict=True))
    assert "GDELT" not in said


def test_a_preset_says_what_its_news_cost_and_names_the_portals_charts(tmp_path):
    said, sources = init(tmp_path, "--preset", "europe")
    assert "about 17,000 requests and 1.7 GB" in said
    assert [one.base_url[:6] for one in sources if one.kind == "gdelt"] == ["https:"]
    assert [(one.sv_id, bool(one.widget_id)) for one in sources if one.kind == "unhcr"] == [(100, True)] * 2
