"""What a map's values are (p, z or log10 p), and their conversion to log10 p."""

import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from probdb.errors import Error, warn
from probdb.stats.evidence_maps import z_to_log10_p

Scale = Literal["p", "z", "log10p"]

_ROUNDING = 1e-6
_SAY_WHICH = "Say what it holds with --from p, --from z or --from log10p."
_SCALE_OF_INTENT: dict[str, Scale] = {"p value": "p", "z score": "z", "log10 p value": "log10p"}
# As GingerALE, NiMARE, SPM's toolboxes and FSL name their files. The first match counts.
_NAME_PATTERNS = {
    "FSL's 1 − p": r"corrp|p [tf]stat",
    "log10p": r"(neg ?)?log ?(10)? ?p\w*|nltp|lp",
    "z": r"(spm)?z(stat|map|scores?)?\d*",
    "p": r"p(map|vals?|values?)?",
}


def choose_scale(values: NDArray[np.float64], header: Any, file: str, given: Scale | None) -> Scale:
    """`given`, else the scale that the header states, else p if nothing speaks against it."""
    stated = _stated_in(header)
    if given is not None:
        if stated not in (None, given):
            warn(f"{file}: read as {given}, although its header says that it holds {stated}")
        return given
    named = _suggested_by_name(file)
    if stated is not None and stated not in _SCALE_OF_INTENT.values():
        hint = "Give a map of p, z or log10 p. If the header is out of date, say which with --from."
        raise Error(f"the header says that this map holds {stated}, not p-values", hint=hint, file=file)
    if stated is not None and named not in (None, stated):
        raise Error(f"the header says {stated}, but the name suggests {named}", hint=_SAY_WHICH, file=file)
    for scale in _SCALE_OF_INTENT.values():
        if scale == stated:
            return scale
    _check_p(values, file)
    if named not in (None, "p"):
        raise Error(f"the name suggests {named} rather than p-values", hint=_SAY_WHICH, file=file)
    if named is None and (np.nanmax(values) <= 0.5 or not np.any((values > 0) & (values < 1))):
        raise Error(
            f"the values ({_span(values)}) could be p-values, but look more like ALE scores or a mask",
            hint="If they are p-values, add --from p.",
            file=file,
        )
    return "p"


def to_log10_p(values: NDArray[np.float64], scale: Scale, two_sided: bool, file: str) -> NDArray[np.float64]:
    """log10 p, with −inf where p is 0. A log map may hold log10 p or −log10 p."""
    if scale == "z":
        return z_to_log10_p(values, two_sided=two_sided)
    if scale == "p":
        _check_p(values, file)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log10(values.clip(0, 1)))
    if np.nanmin(values) < -_ROUNDING and np.nanmax(values) > _ROUNDING:
        raise Error(
            f"the values ({_span(values)}) have both signs, so they are neither log10 p nor −log10 p",
            hint="For z scores use --from z. Split a signed log-p map into its two directions first.",
            file=file,
        )
    return -np.abs(values)


def warn_if_corrected(file: str) -> None:
    if re.search(r"fwe|fdr", Path(file).name, re.IGNORECASE):
        warn(f"{file}: the name suggests corrected p-values, but the evidence formulas need uncorrected ones")


def _stated_in(header: Any) -> str | None:
    """A scale, or the name of another quantity, from the NIfTI intent or SPM's description."""
    description = header["descrip"].item() if hasattr(header, "keys") and "descrip" in header else b""
    if statistic := re.match(rb"SPM\{([TF])", description):
        return f"SPM's {statistic[1].decode()} statistic"
    intent = header.get_intent()[0] if hasattr(header, "get_intent") else "none"
    return None if intent == "none" else _SCALE_OF_INTENT.get(intent, f"values of the kind {intent!r}")


def _suggested_by_name(file: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", Path(file).name.lower())
    return next(
        (kind for kind, name in _NAME_PATTERNS.items() if re.search(rf"\b({name})\d*\b", words)), None
    )


def _check_p(values: NDArray[np.float64], file: str) -> None:
    if np.nanmin(values) < 0 or np.nanmax(values) > 1 + _ROUNDING:
        raise Error(
            f"the values ({_span(values)}) can't be p-values, which lie between 0 and 1",
            hint="For z scores add --from z; for log10 p or −log10 p add --from log10p.",
            file=file,
        )


def _span(values: NDArray[np.float64]) -> str:
    return f"from {np.nanmin(values):.7g} to {np.nanmax(values):.7g}"
