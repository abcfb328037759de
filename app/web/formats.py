"""A table of records as JSON or as a CSV file."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import orjson
from flask import Response

from forenote.reports.files import Rows, csv_bytes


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
    table: Rows = [columns, *([row.get(column) for column in columns] for row in flat)]
    response = Response(csv_bytes(table), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"forenote-{name}.csv")
    return response


def _flat(row: object) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in vars(row).items():
        parts = {f"{name}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
        cells |= parts
    return cells
