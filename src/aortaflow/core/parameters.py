"""How a parameter is declared once for the panels, the console and the command line.

Files that declare parameters import no numerics, so that `--help` and Slicer's start stay quick.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType
from typing import Any, Self, get_args, get_type_hints

from aortaflow.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    kind: type  # bool, int, float or str
    default: Any  # None means "found from the exam"
    help: str
    unit: str
    limits: tuple[float, float] | None
    choices: tuple[str, ...] | None
    optional: bool

    def check(self, value: Any) -> None:
        if value is None and self.optional:
            return
        accepted: Any = {int: Integral, float: Real}.get(self.kind, self.kind)
        if not isinstance(value, accepted):
            wanted = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}[self.kind]
            raise InputError(f"{self.name} must be {wanted}, not {value!r}.")
        if self.choices and value not in self.choices:
            raise InputError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}.")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            span = f"{self.limits[0]:g} to {self.limits[1]:g} {self.unit}".strip()
            raise InputError(f"{self.name} must be from {span}, not {value}.")


def parameter(
    default: Any,
    help: str,
    *,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Any:
    """A field of a `Parameters` class, in the unit that people see."""
    return field(default=default, metadata={"help": help, "unit": unit, "limits": limits, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """Base of the frozen dataclasses of parameters. Names are unique, so classes combine by inheritance."""

    def __post_init__(self) -> None:
        for name, declaration in self.declarations().items():
            declaration.check(getattr(self, name))

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        hints = get_type_hints(cls)
        declared = {}
        for each in fields(cls):
            kinds = get_args(hints[each.name]) or (hints[each.name],)
            declared[each.name] = Declaration(
                name=each.name,
                kind=kinds[0],
                default=each.default,
                optional=NoneType in kinds,
                **each.metadata,
            )
        return declared

    @classmethod
    def picked_from(cls, values: Mapping[str, Any]) -> Self:
        """This class's parameters out of a mapping that may hold those of others too."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def by_name(self) -> dict[str, Any]:
        """The names are those of the options, so files may store them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def changed(self) -> dict[str, Any]:
        """Those that are not at their default. A key made of them survives a new parameter."""
        return {
            each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default
        }


def check_keywords(keywords: Mapping[str, Any], *kinds: type[Parameters]) -> None:
    """A misspelt keyword must not pass for a default."""
    known = sorted(name for kind in kinds for name in kind.declarations())
    if unknown := [name for name in keywords if name not in known]:
        raise InputError(f"There is no parameter {unknown[0]} here. There are: {', '.join(known)}.")
