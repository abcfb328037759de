import os
import subprocess
import sys

PLUGIN = """
from forenote.ingest.files import read_rows
from forenote.ingest.sources.base import Source
from forenote.ingest.tables.options import TableOptions

class Ferries(Source):
    port: str

    def poll(self, poll):
        yield read_rows([("month", "port", "n"), ("2024-03", self.port, 7)], "ferries", TableOptions(), self.name)
"""
POINTS = "[forenote.sources]\nferries = ferries:Ferries\nfile = ferries:Ferries\nbroken = ferries:Absent\n"
SETTINGS = '[[source]]\nname = "a"\nkind = "{}"\nport = "Dover"\n[[channel]]\nname = "c"\nurl = "json://127.0.0.1:9"\n'


def test_another_package_adds_a_kind_of_source(tmp_path):
    (tmp_path / "ferries.py").write_text(PLUGIN)
    (installed := tmp_path / "ferries-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: ferries\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(POINTS)

    def check(kind):
        (tmp_path / "forenote.toml").write_text(SETTINGS.format(kind))
        path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "forenote", "check"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
        return (done.stdout + done.stderr).decode()

    assert "1 series" in check("ferries")
    assert 'kind "broken" cannot be loaded from ferries:Absent' in check("broken")
    assert "path" in check("file")
