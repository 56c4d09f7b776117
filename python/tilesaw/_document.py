"""Spells the Python classes as the document that a YAML file holds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any

from ._definitions import Aggregation, Service, Source, View, ViewUse, Window
from ._native import DefinitionError

_SECTIONS = {Source: "sources", View: "views", Service: "services"}
_UNITS = {"d": 86_400_000_000, "h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}


class Document:
    """Gathers views and services, and all that they refer to."""

    def __init__(self, definitions: Iterable[View | Service]) -> None:
        self.sections: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS.values()}
        self.frames: dict[str, Any] = {}
        for definition in definitions:
            if not isinstance(definition, View | Service):
                raise TypeError(f"expected a View or a Service, not {type(definition).__name__}")
            self._spell(definition)

    def _spell(self, value: Any) -> Any:
        if isinstance(value, Source | View | Service):
            return self._add(value)
        if isinstance(value, Aggregation | Window | ViewUse):
            return self._spell_fields(value)
        if isinstance(value, timedelta):
            return spell_duration(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Mapping):
            return {str(key): self._spell(item) for key, item in value.items()}
        if isinstance(value, Iterable) and not isinstance(value, str):
            return [self._spell(item) for item in value]
        return value

    def _spell_fields(self, definition: Any, skipped: tuple[str, ...] = ()) -> dict[str, Any]:
        values = {field.name: getattr(definition, field.name) for field in fields(definition)}
        return {
            "as" if name == "alias" else name: self._spell(value)
            for name, value in values.items()
            if value is not None and name not in skipped
        }

    def _add(self, definition: Source | View | Service) -> str:
        section = next(section for kind, section in _SECTIONS.items() if isinstance(definition, kind))
        spelt = self._spell_fields(definition, skipped=("name", "data"))
        is_same = self.sections[section].setdefault(definition.name, spelt) == spelt
        if isinstance(definition, Source):
            if definition.data is not None and (definition.path or definition.query):
                raise DefinitionError(f"source {definition.name!r} has `data` as well as a `path` or `query`")
            is_same &= self.frames.setdefault(definition.name, definition.data) is definition.data
        if not is_same:
            raise DefinitionError(f"two different {section} are called {definition.name!r}")
        return definition.name


def spell_duration(duration: timedelta) -> str:
    microseconds = duration // timedelta(microseconds=1)
    return next(f"{microseconds // size}{unit}" for unit, size in _UNITS.items() if microseconds % size == 0)
