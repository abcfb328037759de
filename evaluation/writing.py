"""The folder that `evaluate` and `tune` write to."""

import csv
import io
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from forenote.core.errors import InputError


def refuse_overwriting(out: Path, names: Iterable[str], inputs: Iterable[Path | None]) -> None:
    outputs = {(out / name).resolve() for name in names}
    if clash := next((file for file in inputs if file and file.resolve() in outputs), None):
        raise InputError(f"{clash} would be overwritten by the output. Choose another folder with --out.")


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    """Numbers are rounded to three decimals, and an unknown one is left blank. Text must be safe already."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
    return text.getvalue()


def write(out: Path, files: Mapping[str, str]) -> None:
    """Earlier files are replaced only once all are written."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".draft-") as draft:
        for name, text in files.items():
            (Path(draft) / name).write_text(text, "utf-8", newline="")
        for name in files:
            (Path(draft) / name).replace(out / name)


def _cell(cell: object) -> object:
    if not isinstance(cell, float):
        return cell
    return "" if cell != cell else f"{round(cell, 3) + 0.0:.3f}".rstrip("0").removesuffix(".")
