"""Numbers as people type them."""

import math
import re
import unicodedata

_DASHES = str.maketrans(dict.fromkeys("\u00ad\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u02d7\u2043", "-"))
_DECIMAL = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
MISSING = re.compile(r"-*|\.|\?|#?n[./]?a\.?|nan|<na>|null|none|n[./]?[rs]\.?", re.IGNORECASE)
_NO_FOCI = re.compile(
    r"(no|not|non)[ -](sig|foci|peak|cluster|activ|result|coord|supra|report)\D*", re.IGNORECASE
)
_SUBJECTS = re.compile(
    r"(?:n ?= ?)?([0-9]{1,9})(?:[.,]0{1,2})?\.?(?:[\s,;]+[^\W\d][^\d(]*)?(?:\s*\(.*\))?", re.IGNORECASE
)


def plain(text: str) -> str:
    """The text with ASCII digits, letters and minus signs."""
    if text.isascii():
        return text
    # NFKC would turn a footnote mark into a digit of the number.
    folded = (
        char if char.isdigit() and not char.isdecimal() else unicodedata.normalize("NFKC", char)
        for char in text
    )
    return "".join(folded).translate(_DASHES)


def coordinate(text: str) -> float | None:
    """A finite number with a decimal point or comma. Coordinates are too small to have thousands."""
    text = plain(text).replace("- ", "-")
    value = float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else math.nan
    return value if math.isfinite(value) else None


def split_coordinates(text: str) -> list[str]:
    """The parts of a focus such as "-4 12,5 8", "-4, 12.5, 8" or "(-4; 12,5; 8)"."""
    text = re.sub(r"- +", "-", plain(text).replace('"', " ").strip(" \t,;"))
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    parts = re.split(r"[\s;]+", text.strip())
    if len(parts) == 1 or any(part.endswith(",") or part.startswith(",") for part in parts):
        return re.split(r"[\s;,]+", text.strip())
    return parts


def subject_count(text: str) -> int | None:
    """The positive whole number in a text such as "12", "12.0" or "12 (7 female)"."""
    if match := _SUBJECTS.fullmatch(plain(text)):
        return int(match[1]) or None
    value = None if re.search(r"[.,]\d{3}$", text) else coordinate(text)
    return int(value) if value and value.is_integer() and 0 < value < 1e9 else None


def is_missing(text: str) -> bool:
    """Whether the text stands where there is no value, like "", "NA" or "ns"."""
    return bool(MISSING.fullmatch(plain(text)))


def says_no_foci(text: str) -> bool:
    return is_missing(text) or bool(_NO_FOCI.fullmatch(text))
