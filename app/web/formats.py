"""A table of records as JSON or as a CSV file."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

import orjson
from flask import Response

from forenote.core.spreadsheet import as_text


def json_response(value: object, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, mimetype="application/json")


def csv_response(name: str, record: type[Any], rows: Sequence[object]) -> Response:
    """A field that is a mapping becomes one column for each key, such as `labels.origin`."""
    flat = [_flat(row) for row in rows]
    keys = dict.fromkeys(key for row in flat for key in row)
    columns = [
        column
        for field in fields(record)
        for column in [key for key in keys if key.startswith(f"{field.name}.")] or [field.name]
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows(flat)
    # Without the byte-order mark, Excel misreads Türkiye.
    response = Response(text.getvalue().encode("utf-8-sig"), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"forenote-{name}.csv")
    return response


def _flat(row: object) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in vars(row).items():
        parts = {f"{name}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
        cells |= {column: _cell(one) for column, one in parts.items()}
    return cells


def _cell(value: object) -> object:
    match value:
        case str():
            return as_text(value)
        case tuple():
            return as_text("; ".join(value))
        case datetime():
            return value.isoformat(timespec="seconds")
        case float():
            return None if math.isnan(value) else int(value) if value.is_integer() else value
    return value
