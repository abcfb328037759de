"""Changing the text of the settings one block at a time. Every other line stays as it is, comments included."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext

Table = dict[str, Any]

_HEADER = re.compile(r"\s*\[\[?([^\[\]#]+)\]\]?\s*(#.*)?")


@dataclass
class _Block:
    name: str
    header: str
    keys: str
    after: str
    """The comments and blank lines below its last key, which mostly speak of the next block."""

    def __str__(self) -> str:
        return self.header + self.keys + self.after


def tables(text: str, name: str) -> list[Table]:
    """The blocks under a name such as `web.login`. A section such as `digest` gives at most one. No name is the top."""
    found: Any = tomllib.loads(text)
    for part in filter(None, name.split(".")):
        found = found.get(part, {})
    return found if isinstance(found, list) else [found] if found else []


def added(text: str, name: str, keys: Mapping[str, Any], comment: str = "") -> str:
    """With one more `[[name]]` block, after the others."""
    blocks = _blocks(text)
    new = "".join(f"# {line}\n" for line in comment.splitlines()) + f"[[{name}]]\n{_with_keys('', keys)}"
    if own := [block for block in blocks if f"{block.name}.".startswith(f"{name}.")]:
        own[-1].after = f"\n{new}{own[-1].after}"
    else:
        blocks[-1].after += f"\n{new}"
    return _checked(blocks, name, [*tables(text, name), merged({}, keys)])


def changed(text: str, name: str, index: int, keys: Mapping[str, Any]) -> str:
    """With these keys set in one block. None takes a key out. A section that is not there yet is added."""
    blocks, wanted = _blocks(text), tables(text, name) or [{}]
    wanted[index] = merged(wanted[index], keys)
    if not any(block.name == name for block in blocks):
        blocks.append(_Block(name, f"\n[{name}]\n", "", ""))
    block, *below = _family(blocks, name, index)
    for part in below:
        if part.name.removeprefix(f"{name}.").partition(".")[0] in keys:
            part.header = part.keys = ""
    block.keys = _with_keys(block.keys, keys)
    return _checked(blocks, name, list(filter(None, wanted)))


def removed(text: str, name: str, index: int) -> str:
    blocks, wanted = _blocks(text), tables(text, name)
    del wanted[index]
    for block in _family(blocks, name, index):
        block.header = block.keys = ""
        block.after = block.after.lstrip("\n")
    return _checked(blocks, name, wanted)


def _blocks(text: str) -> list[_Block]:
    """The first holds what stands above every header."""
    parts: list[tuple[str, str, list[str]]] = [("", "", [])]
    for line in re.findall(r".*\n", text if text.endswith("\n") else f"{text}\n"):
        # A line in a long list or text can look like a header. What comes before it is then unfinished.
        if (header := _HEADER.fullmatch(line.rstrip())) and _is_toml("".join(parts[-1][2])):
            parts.append((re.sub(r"""[\s"']""", "", header[1]), line, []))
        else:
            parts[-1][2].append(line)
    blocks = []
    for name, first, lines in parts:
        end = max((at for at, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")), default=0)
        blocks.append(_Block(name, first, "".join(lines[:end]), "".join(lines[end:])))
    return blocks


def _family(blocks: list[_Block], name: str, index: int) -> list[_Block]:
    """A block, and then its own tables, such as `[source.labels]`."""
    starts = [at for at, block in enumerate(blocks) if block.name == name]
    if index >= len(starts):
        raise _unusual(name)
    first, *rest = blocks[starts[index] : [*starts, len(blocks)][index + 1]]
    return [first, *(block for block in rest if block.name.startswith(f"{name}."))]


def _with_keys(text: str, keys: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    for key, value in keys.items():
        # A table may be written as several dotted keys, which cannot be replaced in place.
        if key in document and (value is None or isinstance(value, dict)):
            del document[key]
        if isinstance(value, dict):
            document[key] = _inline(value)
        elif value is not None:
            document[key] = value
    return document.as_string()


def _inline(keys: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(keys)
    return table


def merged(table: Table, keys: Mapping[str, Any]) -> Table:
    return {key: value for key, value in {**table, **keys}.items() if value is not None}


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _checked(blocks: list[_Block], name: str, wanted: list[Table]) -> str:
    text = "".join(map(str, blocks))
    if not _is_toml(text) or tables(text, name) != wanted:
        raise _unusual(name)
    return text


def _unusual(name: str) -> SettingsError:
    return SettingsError(
        gettext(
            'The file does not write "%(name)s" as blocks with a header each, so change it in an editor.', name=name
        )
    )
