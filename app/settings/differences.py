"""What changed between two versions of the settings, in words for the audit record. It never holds a secret."""

import json
import tomllib
from collections.abc import Iterator
from typing import Any

_BLOCKS = ("source", "channel", "route", "rule", "plan", "login", "group", "link", "signal")
_SHOWN = {
    *("name", "kind", "path", "credit", "every", "delay", "frequency", "indicator", "measure", "labels", "to"),
    *("channels", "match", "level", "kinds", "approve", "sensitivity", "min_excess", "direction", "capacity"),
    *("source", "stay", "share", "beds", "occupancy", "occupancy_on", "occupancy_from", "alert_at", "label"),
    *("members", "upstream", "downstream", "role", "enabled", "day", "at", "timezone", "folders", "mask_below"),
    "language",
}
"""Any other key may hold a secret, so it is named without its value."""


def describe(before: str, after: str) -> str:
    return "; ".join(_in_table("", tomllib.loads(before), tomllib.loads(after))) or "comments or layout only"


def _in_table(where: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for key in old | new:
        was, now, name = old.get(key), new.get(key), f"{where} {key}".strip()
        if was == now:
            continue
        if key in _BLOCKS and isinstance(now or was, list):
            yield from _in_blocks(key, was or [], now or [])
        elif not where and isinstance(now or was, dict):
            yield from _in_table(key, was or {}, now or {})
        elif key in _SHOWN:
            yield f"{name}: {_value(was)} → {_value(now)}"
        else:
            yield f"{name}: {'removed' if now is None else 'set'}"


def _in_blocks(kind: str, old: list[dict[str, Any]], new: list[dict[str, Any]]) -> Iterator[str]:
    """Blocks are paired by their name. Those without one are paired by their place, if none was added or removed."""
    gone, come = (
        {
            f"{kind} {_value(block['name']) if 'name' in block else number}": block
            for number, block in enumerate(these, 1)
            if block not in others
        }
        for these, others in ((old, new), (new, old))
    )
    for name in gone | come:
        if name in gone and name in come:
            yield from _in_table(name, gone[name], come[name])
            continue
        keys = (gone | come)[name].items()
        shown = ", ".join(f"{key} = {_value(value)}" for key, value in keys if key in _SHOWN - {"name"})
        yield f"{'added' if name in come else 'removed'} {name}{f' ({shown})' if shown else ''}"
    if not gone and not come:
        yield f"the order or number of {kind} blocks"


def _value(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False, default=str)
