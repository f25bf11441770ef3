"""What `.use` sets, and the sources that the prelude reads."""

import math
from collections.abc import Callable, Iterable, Sequence

from probdb.errors import Error, did_you_mean
from probdb.language.parameters import Parameters
from probdb.language.parsing.syntax import Constant, Parameter, Setting
from probdb.language.schema import Sources
from probdb.language.source import Source
from probdb.language.words import SETTINGS
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Const, Scalar, const

# The settings that are numbers, each with its default and the relation of the prelude that it shapes.
NUMBERS = {"radius": (10.0, "VoxelReported"), "topic_threshold": (0.05, "AboutTopic")}

_TYPES = {**dict.fromkeys(NUMBERS, REAL), "dispersion": BOOL}
_EXAMPLES = {REAL: "a number above 0", BOOL: "true or false", TEXT: "a name in quotes"}
_NOUNS = {
    "atlas": "atlas",
    "anatomy": "anatomy",
    "networks": "network scheme",
    "topics": "topic model",
    "terms": "vocabulary",
    "ontology": "ontology",
}
_LOADERS = {
    "atlas": "Load one with `probdb load DB atlas IMAGE` or `probdb fetch`",
    "anatomy": "Get one with `probdb fetch DB anatomy` or `probdb load DB atlas IMAGE --anatomy`",
    "ontology": "Get one with `probdb fetch DB cognitive-atlas` or `probdb load DB ontology SOURCE`",
    "networks": "Load an atlas whose labels file has a column with 'network' in its name",
    "topics": "Load a corpus that has one with `probdb load DB corpus` or `probdb fetch`",
    "terms": "Load a corpus that has one with `probdb load DB corpus` or `probdb fetch`",
}

Complaint = Callable[[str, str], Error]


class Options:
    def __init__(
        self, settings: Iterable[Setting], source: Source, sources: Sources, parameters: Parameters
    ) -> None:
        self._source = source
        self._sources = sources
        self.values: dict[str, Scalar] = {}
        self.places: dict[str, int] = {}
        self.open_numbers: dict[str, Parameter] = {}  # those that a live object leaves to its readers
        self.numbers_read: set[str] = set()
        for setting in settings:
            self._set(setting, parameters)
        for name in _NOUNS:
            if name in self.values and self.values[name] not in (loaded := self._loaded(name)):
                value = str(self.values[name])
                hint = did_you_mean(value, loaded) or _choices(name, loaded)
                raise source.error(self.places[name], f"there is no {_NOUNS[name]} {value!r}", hint)

    def number(self, name: str, at: int) -> Constant | Parameter:
        self.numbers_read.add(name)
        return self.open_numbers.get(name) or Constant(float(self.values.get(name, NUMBERS[name][0])), at)

    def pick(self, name: str, complain: Complaint) -> str:
        """The atlas, anatomy, network scheme, topic model, vocabulary or ontology in use."""
        if name in self.values:
            return str(self.values[name])
        if name == "networks":
            atlas = self.pick("atlas", complain)
            loaded = [scheme for owner, scheme in self._sources.networks if owner == atlas]
        elif name == "atlas" and "networks" in self.values:
            loaded = [atlas for atlas, scheme in self._sources.networks if scheme == self.values["networks"]]
        elif name in ("atlas", "anatomy"):  # an anatomy stands in only where there is no other atlas
            anatomies = self._sources.anatomies
            loaded = [one for one in self._loaded(name) if one not in anatomies] or list(anatomies[:1])
        else:
            loaded = list(self._loaded(name))
        if not loaded:
            hint = f"{_LOADERS[name]}, or define the relation in the program."
            raise complain(f"no {_NOUNS[name]} is loaded", hint)
        if len(loaded) > 1:
            message = f"more than one {_NOUNS[name]} is loaded: {', '.join(map(repr, loaded))}"
            raise complain(message, f"Pick one, as in .use({name} = {loaded[0]!r}).")
        return loaded[0]

    def _loaded(self, name: str) -> Sequence[str]:
        sources = self._sources
        if name == "networks":
            schemes = (
                scheme for atlas, scheme in sources.networks if self.values.get("atlas", atlas) == atlas
            )
            return list(dict.fromkeys(schemes))
        if name in ("anatomy", "ontology"):
            return sources.anatomies if name == "anatomy" else sources.ontologies
        return {"atlas": sources.atlases, "topics": sources.topics, "terms": sources.terms}[name]

    def _set(self, setting: Setting, parameters: Parameters) -> None:
        name, node = setting.name.name, setting.value
        if name not in SETTINGS:
            hint = did_you_mean(name, SETTINGS) or f"It sets {', '.join(SETTINGS)}."
            raise self._source.error(setting.name.at, f".use has no setting {name!r}", hint)
        if name in self.places:
            raise self._source.error(setting.name.at, f"{name} is set twice", "Keep one of the two.")
        self.places[name] = node.at
        needed = _TYPES.get(name, TEXT)
        value = const(node.value) if isinstance(node, Constant) else None
        if isinstance(node, Parameter):
            parameters.use(node)
            term = parameters.term(node.name, needed)
            if isinstance(term, Const):
                value = term
            elif name in NUMBERS:
                self.open_numbers[name] = node
                return
            else:
                raise parameters.missing(node)
        if name == "strata" and value is not None and str(value.value).lower() in ("true", "false"):
            value, needed = const(str(value.value).lower() == "true"), BOOL  # a parameter may give it as text
        if value is None or setting.operator not in ("=", "==") or not _fits(value, needed):
            example = "a name in quotes, true or false" if name == "strata" else _EXAMPLES[needed]
            hint = f"Write .use({name} = ...) with {example}, or with a $parameter."
            raise self._source.error(node.at, f"{name} must be {example}", hint)
        if name == "topic_threshold" and float(value.value) > 1:
            raise self._source.error(node.at, f"{name} is a loading, which is at most 1", "5% is 0.05.")
        self.values[name] = value.value


def _fits(value: Const, needed: str) -> bool:
    if needed == REAL:
        return value.type in (INT, REAL) and 0 < float(value.value) < math.inf
    return value.type == needed


def _choices(name: str, loaded: Sequence[str]) -> str:
    return f"There is {', '.join(map(repr, loaded))}." if loaded else f"{_LOADERS[name]}."
