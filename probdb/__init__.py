"""Probabilistic Datalog, evidence and ALE for neuroimaging meta-analysis."""

from importlib import import_module
from pkgutil import extend_path
from typing import Any

from probdb.errors import Error, LimitError, ProbdbWarning

# In a checkout this folder hides the installed package, which alone holds sql/ and data_loaders/.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
__all__ = ["Error", "LimitError", "ProbdbWarning"]

# Imported on first use, so that `import probdb` and `probdb --help` stay quick.
_HOMES = {
    "connect": "probdb.api.database",
    "Database": "probdb.api.database",
    "Result": "probdb.results.result",
    "ale": "probdb.analyses.ale.workflow",
}


def __getattr__(name: str) -> Any:
    if name == "evidence":
        return import_module("probdb.evidence")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'probdb' has no attribute {name!r}")
