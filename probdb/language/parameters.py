"""The caller's values for `$name`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real

from probdb.errors import Error, did_you_mean
from probdb.language.parsing.syntax import Parameter
from probdb.language.parsing.syntax_errors import unwritable
from probdb.language.source import Source
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Const, Param, Scalar, const

INTEGERS = range(-(2**63), 2**63)

_WHOLE = re.compile(r"[-+]?[0-9]{1,300}")
_REAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Untyped(str):
    """Text from a command line or an address, to be read as the type that the program needs."""

    def number(self) -> int | float | None:
        """The number that it spells, if any."""
        word = self.strip()
        return int(word) if _WHOLE.fullmatch(word) else float(word) if _REAL.fullmatch(word) else None


@dataclass(frozen=True)
class Default:
    """The parameter stays open. If the program leaves its type free, it takes this value's."""

    value: object


class Parameters:
    """The given values, and the first use of each parameter."""

    def __init__(self, given: Mapping[str, object], source: Source, may_stay_open: bool) -> None:
        self.given = given
        self.source = source
        self.may_stay_open = may_stay_open
        self.uses: dict[str, Parameter] = {}

    def use(self, parameter: Parameter) -> None:
        name = parameter.name
        if name not in self.given and not self.may_stay_open:
            raise self.missing(parameter)
        self.uses.setdefault(name, parameter)

    def missing(self, parameter: Parameter) -> Error:
        name = parameter.name
        if self.may_stay_open:
            hint = "Write its value in the program, or publish a stored result."
            return self.source.error(parameter.at, f"${name} shapes the plan, so it can't stay open", hint)
        way_out = f"Give it with --param {name}=VALUE, or in Python with params={{{name!r}: ...}}."
        near = did_you_mean(name, map(str, self.given))
        return self.source.error(
            parameter.at, f"no value is given for ${name}", f"{near or ''} {way_out}".strip()
        )

    def refuse_unused(self) -> None:
        for name in self.given:
            if name not in self.uses:
                known = ", ".join(f"${other}" for other in self.uses)
                hint = (
                    did_you_mean(str(name), self.uses) or f"Leave it out. The program has {known or 'none'}."
                )
                raise Error(f"the program has no parameter {name!r}", hint=hint, file=self.source.file)

    def lack_types(self) -> bool:
        return any(
            name not in self.given or isinstance(self.given[name], Untyped | Default) for name in self.uses
        )

    def term(self, name: str, needed: str | None) -> Const | Param:
        """`needed` is the type that the program asks for, REAL for any number, or None for anything."""
        if name not in self.given:
            return Param(name, needed or TEXT)
        if isinstance(default := self.given[name], Default):
            kind = const(self._scalar(name, default.value, needed)).type
            return Param(name, needed or (REAL if kind == INT else kind))
        value = self._scalar(name, self.given[name], needed)
        if isinstance(value, str) and (problem := unwritable(value)):
            raise self._error(name, f"holds {problem[1]}", "Give it as UTF-8 text.")
        if isinstance(value, int) and value not in INTEGERS:
            raise self._error(name, "is too large for a 64-bit integer", "Give it as a real, such as 1e20.")
        return const(value)

    def _scalar(self, name: str, value: object, needed: str | None) -> Scalar:
        if isinstance(value, Untyped):
            return self._read(name, value, needed)
        if getattr(value, "shape", None) == () and hasattr(value, "item"):  # a numpy scalar
            value = value.item()
        if isinstance(value, bool):
            return value
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            return float(value)
        hint = "A parameter is one number, text or Boolean. Several values go in a table."
        raise self._error(name, f"is of type {type(value).__name__}", hint)

    def _read(self, name: str, text: str, needed: str | None) -> Scalar:
        word = text.strip().lower()
        if needed in (None, INT, REAL) and _WHOLE.fullmatch(word):
            return int(word)
        if needed in (None, REAL) and _REAL.fullmatch(word):
            return float(word)
        if needed in (None, BOOL) and word in ("true", "false"):
            return word == "true"
        examples = {INT: "a whole number", REAL: "a number, such as 8 or 0.5", BOOL: "true or false"}
        if needed in examples:
            raise self._error(name, f"is {text[:60]!r}", f"The program needs {examples[needed]}.")
        return str.__str__(text)

    def _error(self, name: str, problem: str, hint: str) -> Error:
        return self.source.error(self.uses[name].at, f"${name} {problem}", hint)
