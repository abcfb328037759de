"""One mechanism for every settings form: a model, some of its keys, and the blocks of the file that it edits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from forenote.core.errors import SettingsError
from forenote.core.phrases import text_of
from forenote.core.settings import in_words
from forenote.reports.language import _
from forenote.settings import document
from forenote.settings.config import Config
from forenote.settings.document import Table
from forenote.web.admin.controls import Control, Field, Typed


class FieldError(SettingsError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True)
class Edit:
    """What a form changes in its block. A key that is None is taken out."""

    keys: Table
    files: Mapping[Path, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """Only the keys in `fields` can be set. None of them may name a file, a variable or a command."""

    key: str
    title: str
    about: str
    name: str
    """Of its blocks in the file, such as `web.login`."""
    model: type[BaseModel]
    fields: Sequence[Field]
    adding: str = ""
    """The caption of the button that adds a block."""
    single: bool = False
    """It is a section such as `[digest]`, and no list of blocks."""
    takes: Callable[[Table], bool] = lambda table: True
    """Whether a block under that name belongs here."""
    given: Table = field(default_factory=dict)
    """The keys with which a new block begins."""

    trying: ClassVar[str] = ""
    """The caption of the button that tries an edit without saving it."""

    def blocks(self, config: Config) -> dict[int, Table]:
        """By their place among all blocks of that name."""
        tables = document.tables(config.text, self.name) or [{}] * self.single
        return {index: table for index, table in enumerate(tables) if self.holds(table, config)}

    def holds(self, table: Table, config: Config) -> bool:
        return self.takes(table)

    def controls(self, config: Config) -> list[Control]:
        return [Control.of(self.model, own, config) for own in self.fields]

    def values(self, table: Table | None, config: Config) -> dict[str, Any]:
        """What each control shows for a block, or with None for a new one."""
        if table is None:
            return {control.key: control.default for control in self.controls(config)}
        parsed = self.validated(table)
        return {
            own.key: reduce(lambda holder, key: getattr(holder, key, None), own.key.split("."), parsed)
            for own in self.fields
        }

    def typed(self, table: Table | None, config: Config) -> dict[str, list[str]]:
        values = self.values(table, config)
        return {
            name: texts
            for control in self.controls(config)
            for name, texts in control.typed(values.get(control.key)).items()
        }

    def summary(self, table: Table, config: Config) -> list[tuple[str, str]]:
        """Captions and values. Those that are as by default are left out, unless it is the section's only block."""
        values = self.values(table, config)
        return [
            (_(control.field.caption), words)
            for control in self.controls(config)
            if (self.single or values.get(control.key) != control.default)
            and (words := control.words(values.get(control.key)))
        ]

    def changes(self, typed: Typed, table: Table | None, config: Config) -> Table:
        """The controls that were changed, so that the other keys keep their spelling and their comments."""
        shown, changes = self.typed(table, config), {}
        for control in self.controls(config):
            if control.field.fixed and table is not None:
                continue
            try:
                value = control.read(typed)
            except ValueError as error:
                raise FieldError(control.key, text_of(error)) from None
            if control.required and value in (None, []) and (table is None or control.kind != "secret"):
                raise FieldError(control.key, _("this is needed"))
            if value != control.read(shown):
                changes[control.key] = value
        return changes

    def edit(self, changes: Table, table: Table | None, config: Config) -> Edit:
        old, keys = table or {}, dict(self.given if table is None else {})
        for dotted, value in changes.items():
            key, _dot, inner = dotted.partition(".")
            keys[key] = document.merged((old | keys).get(key) or {}, {inner: value}) if inner else value
        self.validated(document.merged(old, keys))
        return Edit({"name": keys["name"]} | keys if "name" in keys else keys)

    def applied(self, text: str, index: int | None, edit: Edit) -> str:
        if index is None:
            return document.added(text, self.name, edit.keys)
        return document.changed(text, self.name, index, edit.keys) if edit.keys else text

    def without(self, text: str, index: int) -> str:
        return document.removed(text, self.name, index)

    def try_out(self, edit: Edit, table: Table | None, config: Config) -> dict[str, Any]:
        """Values for the form's template."""
        raise NotImplementedError

    def validated(self, table: Table, model: type[BaseModel] | None = None) -> Any:
        """A block may have keys of other models too, which the check of the whole file covers."""
        model = model or self.model
        try:
            return model.model_validate({key: value for key, value in table.items() if key in model.model_fields})
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            key = next((own.key for own in self.fields if f"{where}.".startswith(f"{own.key}.")), "")
            if problem["type"] == "string_pattern_mismatch":
                raise FieldError(key, _("use up to 64 letters, digits, spaces, points and hyphens")) from None
            raise FieldError(key, in_words(problem)) from None
