"""RDF/XML, Turtle and JSON-LD as a graph, without opening any other file or address.

rdflib is given text and never a path. It follows no owl:imports. What else could lead it elsewhere, the
entities of XML and the contexts of JSON-LD, is settled before it sees the text.
"""

import json
import logging
import re
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from rdflib import OWL, Graph

from probdb.data_loaders.files import read_bytes, read_text
from probdb.errors import Error

_BASE = "https://ontology.invalid/"  # for relative names, in place of the working folder
_XML = re.compile(r"\s*<(\?xml|!|[\w.-]+(:[\w.-]+)?\s)")
_OTHER_SYNTAX = re.compile(r"^(format-version:|Prefix[(:]|Ontology[(:])", re.MULTILINE)
_SAVE_AS = "Save it as RDF/XML or Turtle, as Protégé and ROBOT can."
_STAYS_HERE = "Reading an ontology opens no other file or address."


def read_graph(path: Path) -> Graph:
    text = read_text(path)
    if re.match(r"\s*<(!doctype )?html", text, re.IGNORECASE):
        raise Error("it is a web page, not an ontology", file=str(path), hint="Download the raw file.")
    if _XML.match(text):
        return _parsed(path, _plain_xml(path), "xml", "RDF/XML")
    if _OTHER_SYNTAX.search(text[:2000]):
        raise Error("it is in OBO's format or another syntax of OWL", file=str(path), hint=_SAVE_AS)
    return _parsed(path, text, "turtle", "Turtle")


def json_graph(path: Path, document: Any) -> Graph:
    pending = [(document, False)]
    while pending:
        value, names_context = pending.pop()
        if isinstance(value, dict):
            pending += [(inner, key in ("@context", "@import")) for key, inner in value.items()]
        elif isinstance(value, list):
            pending += [(inner, names_context) for inner in value]
        elif names_context and value is not None:
            hint = f"{_STAYS_HERE} Put the context itself in its place."
            raise Error(f"its context is elsewhere, at {str(value)[:200]!r}", file=str(path), hint=hint)
    return _parsed(path, json.dumps(document), "json-ld", "JSON-LD")


def _plain_xml(path: Path) -> str:
    """The document without its DTD, and with its own entities expanded. ElementTree reads no others."""
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
    except ElementTree.ParseError as error:
        if error.code == expat.errors.codes[expat.errors.XML_ERROR_UNDEFINED_ENTITY]:
            message, hint = "it uses an entity whose text is not in the file", _STAYS_HERE
            raise Error(message, file=str(path), line=error.position[0], hint=hint) from None
        message = f"it is cut short or not valid XML ({expat.ErrorString(error.code)})"
        raise Error(message, file=str(path), line=error.position[0]) from None
    except (LookupError, ValueError) as error:
        raise Error(
            f"its encoding can't be read ({error})", file=str(path), hint="Save it as UTF-8."
        ) from None
    if root.tag == f"{{{OWL}}}Ontology":
        raise Error("it is in OWL/XML, which is not RDF", file=str(path), hint=_SAVE_AS)
    return ElementTree.tostring(root, encoding="unicode")


def _parsed(path: Path, text: str, syntax: str, called: str) -> Graph:
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # it logs a traceback for each odd date
    try:
        with warnings.catch_warnings(action="ignore"):
            return Graph().parse(data=text, format=syntax, publicID=_BASE)
    except (RecursionError, MemoryError):
        raise
    except Exception as error:  # its parsers raise whatever a damaged file makes them run into
        line = getattr(error, "lines", None)
        cause = getattr(error, "_why", None) or " ".join(str(error).split())[:200]
        cause = (
            "it ends within a statement" if isinstance(error, IndexError) and syntax == "turtle" else cause
        )
        message = f"it is cut short or not valid {called} ({cause})"
        raise Error(message, file=str(path), line=None if line is None else line + 1) from None
