"""The docs and the packaging keep up with the code."""

import re
import subprocess
import sys
import tomllib

import click
import jedi
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from forenote.cli import main
from tests.support.needs import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def test_help_imports_nothing_heavy():
    code = "import sys; from forenote.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "forenote.cli.history" in loaded
    assert not loaded & {"numpy", "pandas", "pydantic", "sqlalchemy", "river", "apprise", "faust"}


def test_every_command_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in main.list_commands(click.Context(main)) if f"forenote {name}" not in manual] == []


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
            anchors = {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_every_dependency_is_pinned_without_an_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines())
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    for wanted in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["dev"]]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_an_editor_finds_definitions_in_the_checkout(tmp_path):
    subprocess.run([sys.executable, ROOT / "make.py", "editor", tmp_path], check=True)
    project = jedi.Project(tmp_path, sys_path=[str(tmp_path)])
    for line, file in (
        ("from forenote.core.periods import Frequency", "core/calendar.py"),
        ("from forenote import replay", "app/api/history.py"),
    ):
        found, *_ = jedi.Script(line, project=project).goto(1, len(line), follow_imports=True)
        assert found.module_path.samefile(ROOT / file)
