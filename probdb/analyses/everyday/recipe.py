"""A question as a program put together from the files in programs/, with its parameters."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

_TEST = re.compile(r"^Tested\(.*:-\n.*SelectedStudy\(s\)", re.MULTILINE)


@dataclass(frozen=True)
class Recipe:
    """`subject` names the question's studies in a few words, and `design` in sentences for a paper.

    A map leaves out clusters below `min_cluster` (mm³).
    """

    text: str
    params: Mapping[str, Any] = field(default_factory=dict)
    subject: str = ""
    design: str = ""
    min_cluster: float = 0
    terms: Mapping[str, int] = field(default_factory=dict)  # those of a concept, with their studies
    options: Mapping[str, Any] = field(default_factory=dict)  # of the query
    is_seed: bool = False
    among: str = ""  # in words, the studies that it is asked of, if they are not all
    versus: "Recipe | None" = None  # the studies that these are compared with, if not all others

    def then(self, program: str, **params: Any) -> "Recipe":
        """With a second set of studies, each test in the program becomes a comparison with it."""
        text = _TEST.sub(r"\g<0> versus Versus(s)", shipped(program)) if self.versus else shipped(program)
        return replace(self, text=f"{self.text}\n{text}", params={**self.params, **params})

    def with_facts(self, relation: str, values: Sequence[str]) -> "Recipe":
        params = {f"{relation.lower()}{count}": value for count, value in enumerate(values, 1)}
        facts = "  ".join(f"{relation}(${name})" for name in params)
        return replace(self, text=f"{self.text}\n{facts}\n", params={**self.params, **params})

    def printed(self) -> str:
        """The program, under a comment with the command that runs it."""
        pairs = (
            f"{name}={str(value).lower() if isinstance(value, bool) else value}"
            for name, value in self.params.items()
        )
        options = " ".join(f"--param {shlex.quote(pair)}" for pair in pairs)
        for name, value in self.options.items():
            options += f" --{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        return f"% probdb run DB FILE {' '.join(options.splitlines())}\n\n{self.text}"


def shipped(program: str) -> str:
    return (files("probdb.analyses.everyday") / "programs" / f"{program}.dl").read_text(encoding="utf-8")
