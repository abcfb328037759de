"""Set Forenote up in .venv and run a task. Needs only Python, from 3.11 to 3.14.

python make.py demo [OPTIONS]    replay a simulated scenario
python make.py setup             only install, with what the tasks below need
python make.py test [OPTIONS]    run the tests on every core; options go to pytest
python make.py lint              ruff, mypy and import-linter
python make.py catalogue         gather every text for translators in reports/catalogues/forenote.pot
python make.py editor            link the sources under .editor, where editors resolve forenote.*
python make.py wheel             build the wheel and run the demo from it, outside the checkout
python make.py pin               write constraints.txt from what is installed
python make.py resolve           check those pins for the oldest and newest Python, on Linux and Windows
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
CONSTRAINTS = ROOT / "constraints.txt"
PYPROJECT = ROOT / "pyproject.toml"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"
EDITOR = ROOT / ".editor"
OLDEST, NEWEST = (3, 11), (3, 14)
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
"""Many containers set it, and then each process that a test starts would compile the sources again."""
NO_COMPILER = ("faust-streaming", "odfpy")
"""These install from source without a compiler. Faust has no wheel for Windows."""


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> None:
    if code := subprocess.call(command, cwd=cwd, env=os.environ | (env or {})):
        sys.exit(code)


def install(target: str) -> None:
    """Install into .venv, unless the same requirements are there already."""
    wanted = hashlib.sha256(target.encode() + PYPROJECT.read_bytes() + CONSTRAINTS.read_bytes())
    stamp = VENV / f"installed-{wanted.hexdigest()[:12]}"
    if stamp.exists():
        return
    print("Setting up .venv; the first time takes a few minutes.", flush=True)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", CONSTRAINTS, "--editable", target)
    stamp.touch()


def demo(*options: str) -> None:
    install(".")
    run(PYTHON, "-m", "forenote", "demo", *options, cwd=Path.cwd())


def setup() -> None:
    install(".[dev]")


def test(*options: str) -> None:
    setup()
    # Each process has its own servers, so a file's tests stay together. Numerical libraries would fight over cores.
    parallel = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder")
    run(PYTHON, "-m", "pytest", *parallel, *options, env=ONE_THREAD | KEEP_BYTECODE)


def lint() -> None:
    setup()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    editor()
    mypy = ("--config-file", PYPROJECT, "--cache-dir", ROOT / ".mypy_cache")
    run(PYTHON, "-m", "mypy", *mypy, "forenote", ROOT / "make.py", cwd=EDITOR)
    run(BIN / "lint-imports", PYPROJECT, "--no-cache", cwd=EDITOR)


def catalogue(target: str | Path = ROOT / "reports/catalogues/forenote.pot") -> None:
    setup()
    layout = ("--no-location", "--sort-output", "--omit-header", "--no-wrap", "--add-comments=Translators:")
    run(BIN / "pybabel", "--quiet", "extract", "--mapping-file", PYPROJECT, *layout, "--output-file", target, ".")


def editor(tree: str | Path = EDITOR) -> None:
    """Editors, mypy and import-linter need the folders laid out as they are once installed. Links do that."""
    shutil.rmtree(Path(tree, "forenote"), ignore_errors=True)
    link = os.link if os.name == "nt" else os.symlink  # Symbolic links need an administrator on Windows.
    for package, folder in tomllib.loads(PYPROJECT.read_text("utf-8"))["tool"]["setuptools"]["package-dir"].items():
        target = Path(tree, *package.split("."))
        shutil.copytree(ROOT / folder, target, ignore=shutil.ignore_patterns("__pycache__"), copy_function=link)


def wheel() -> None:
    setup()
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    run(PYTHON, "-m", "build", "--quiet")
    with tempfile.TemporaryDirectory() as name:
        outside = Path(name)
        venv.create(outside / "env", with_pip=True)
        scripts = outside / "env" / BIN.name
        built = next((ROOT / "dist").glob("*.whl"))
        run(
            scripts / "python", "-m", "pip", "install", "--quiet", "--no-compile", "-c", CONSTRAINTS, built, cwd=outside
        )
        run(scripts / "forenote", "demo", "--out", "demo", cwd=outside)


def pin() -> None:
    command = [
        str(PYTHON),
        "-m",
        "pip",
        "list",
        "--format=freeze",
        "--exclude-editable",
        "--exclude=pip",
    ]
    CONSTRAINTS.write_text(subprocess.check_output(command, text=True), "utf-8")


def dotted(version: tuple[int, int]) -> str:
    return "{}.{}".format(*version)


def resolve() -> None:
    """Users have no compiler, so every other library must come as a wheel."""
    setup()
    wanted = ("--quiet", PYPROJECT, "--extra=dev", "--constraint", CONSTRAINTS, "--only-binary=:all:")
    sources = [f"--no-binary={name}" for name in NO_COMPILER]
    for version in (f"{dotted(OLDEST)}.0", dotted(NEWEST)):
        for platform in ("linux", "windows"):
            with tempfile.TemporaryDirectory() as name:
                target = (f"--python-version={version}", f"--python-platform={platform}", "--no-python-downloads")
                run(BIN / "uv", "pip", "compile", *wanted, *sources, *target, "--output-file", Path(name, "pins.txt"))
            print(f"The pins resolve for Python {version} on {platform}.")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in (
        "demo",
        "setup",
        "test",
        "lint",
        "catalogue",
        "editor",
        "wheel",
        "pin",
        "resolve",
    ):
        sys.exit(__doc__)
    if not OLDEST <= sys.version_info[:2] <= NEWEST:
        sys.exit(
            f"Forenote needs Python {dotted(OLDEST)} to {dotted(NEWEST)}, and this is {dotted(sys.version_info[:2])}."
        )
    globals()[sys.argv[1]](*sys.argv[2:])
