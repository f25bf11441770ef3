"""Small programs as a structure that owes nothing to probdb's, and their text.

The parts of an `And` stand in an order in which each can be evaluated; the text shuffles them.
"""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Var:
    name: str  # a wildcard's starts with _


@dataclass(frozen=True)
class Param:
    name: str
    value: object


@dataclass(frozen=True)
class Call:
    """An operator, a function or an aggregate. Any other term is a Python number or text."""

    name: str
    args: tuple


@dataclass(frozen=True)
class Atom:
    name: str
    args: tuple


@dataclass(frozen=True)
class Compare:
    sign: str
    left: object
    right: object  # a tuple for `in`


@dataclass(frozen=True)
class And:
    parts: tuple


@dataclass(frozen=True)
class Or:
    parts: tuple


@dataclass(frozen=True)
class Not:
    body: object


@dataclass(frozen=True)
class Exists:
    bound: tuple
    body: object
    written: bool = True  # else the language's own scoping makes the variables local


PROB, PROB_WITH_ZEROS = Call("PROB", ()), Call("PROB_WITH_ZEROS", ())
UNIFORM = Call("uniform", ())
AGGREGATES = ("count", "sum", "mean", "min", "max", "median", "percentile", "std", "prob_or", "corr")


@dataclass(frozen=True)
class Rule:
    head: tuple
    body: object = And(())
    weight: object = None
    given: object = None


@dataclass(frozen=True)
class Relation:
    name: str
    kinds: tuple  # "number", "text" or, last, "inexact": a real that rounding may change
    rules: tuple
    probabilistic: bool
    choice_keys: int | None = None
    stored: bool = False  # whether its facts are rows of a table, which may repeat and hold None
    cycle: tuple = ()


@dataclass
class Program:
    relations: dict = field(default_factory=dict)

    def needed(self, result):
        names = [result]
        for name in names:
            atoms = (node for node in nodes(self.relations[name].rules) if isinstance(node, Atom))
            names += [used for used in dict.fromkeys(atom.name for atom in atoms) if used not in names]
        return Program({name: each for name, each in self.relations.items() if name in names})

    @property
    def params(self):
        found = nodes(tuple(relation.rules for relation in self.relations.values()))
        return {node.name: node.value for node in found if isinstance(node, Param)}

    @property
    def tables(self):
        return [relation for relation in self.relations.values() if relation.stored]


def nodes(node):
    if isinstance(node, tuple):
        for part in node:
            yield from nodes(part)
    elif hasattr(node, "__dataclass_fields__"):
        yield node
        yield from nodes(tuple(vars(node).values()))


def is_aggregate(term):
    return any(isinstance(node, Call) and node.name in AGGREGATES for node in nodes(term))


def text_of(program, random):
    defined = [relation for relation in program.relations.values() if not relation.stored]
    text = "\n".join(_statement(each, rule, random) for each in defined for rule in each.rules)
    for pattern, spelling, definition in _OTHER_SPELLINGS:
        if random.random() < 0.25 and re.search(pattern, text):
            text = re.sub(pattern, spelling, text) + definition
    return text


_OTHER_SPELLINGS = [
    (r"(?<=[ (])0\.5(?!\d)", "half", "\nhalf := 0.5"),
    (r"(?<=[ (])0(\.\d)", r"\1", ""),
    (r"(\d\.)0(?=[,) ])", r"\1", ""),
    (r"(exists\([^;]*);", r"\1 st", ""),
    (r"\bleast\(", "lesser(", "\nlesser(u, v) := least(u, v)"),
    (r"\babs\(", "size(", "\nsize(u) := same(abs(same(u)))\nsame(u) := u"),
]


def _with_brackets(name, rule, random):
    """A query or an aggregate as NeuroLang spells it, or None."""
    if not rule.head or rule.weight is not None:
        return None
    *keys, last = rule.head
    groups = [key.name for key in dict.fromkeys(keys) if isinstance(key, Var)]
    head = f"{name}({', '.join([*map(_term, keys), 'result'])})"
    if is_aggregate(last) and not any(isinstance(key, Call) for key in keys):
        inside = f"{_formula(rule.body, random)} @ {_term(last)}"
        return f"{head} :- AGGREGATE[{', '.join(groups)}]({inside}) = result"
    if last not in (PROB, PROB_WITH_ZEROS):
        return None
    sides = [_formula(side, random) for side in (rule.body, rule.given) if side]
    word, plain = random.choice(["PROB", "MARG"]) if last == PROB else last.name, ", ".join(map(_term, keys))
    forms = [f"{head} :- {word}[{sign.join(sides)}] = result" for sign in (" // ", " | ")]
    forms += [f"{word}[{name}({plain})] :- {' // '.join(sides)}"]
    if last == PROB:
        forms += [f"{name}({plain}{', ' * bool(plain)}PROB({', '.join(groups)})) :- {' // '.join(sides)}"]
    return random.choice(forms)


def _statement(relation, rule, random):
    if random.random() < 0.5 and (text := _with_brackets(relation.name, rule, random)):
        return f"{text}."
    args, keys = [_term(term) for term in rule.head], relation.choice_keys
    head = f"{', '.join(args[:keys])}; {', '.join(args[keys:])}" if keys else ", ".join(args)
    text = f"{relation.name}({head})"
    if rule.weight is not None:
        text += f" {'::' if keys is None else ':~:'} {_term(rule.weight)}"
    if rule.body != And(()):
        text += f" :- {_formula(rule.body, random)}"
    return f"{text} // {_formula(rule.given, random)}." if rule.given else f"{text}."


def _formula(formula, random):
    match formula:
        case Atom(name, args):
            return f"{name}({', '.join(map(_term, args))})"
        case Compare("in", left, values):
            return f"{_term(left)} in ({', '.join(map(_term, values))})"
        case Compare(sign, left, right):
            return f"{_term(left)} {sign} {_term(right)}"
        case And(parts):
            return " & ".join(_formula(part, random) for part in random.sample(parts, len(parts)))
        case Or(parts):
            return f"({' | '.join(_formula(part, random) for part in parts)})"
        case Not(Atom() as body):
            return f"~{_formula(body, random)}"
        case Not(body):
            return f"~({_formula(body, random)})"
    named = [variable.name for variable in formula.bound if not variable.name.startswith("_")]
    body = _formula(formula.body, random)
    return f"exists({', '.join(named)}; {body})" if formula.written and named else body


def _term(term):
    match term:
        case Var(name):
            return "_" if name.startswith("_") else name
        case Param(name):
            return f"${name}"
        case Call("+" | "-" | "*" | "/" as sign, (left, right)):
            return f"({_term(left)} {sign} {_term(right)})"
        case Call("PROB" | "PROB_WITH_ZEROS" | "uniform" as name):
            return name
        case Call(name, args):
            return f"{name}({', '.join(map(_term, args))})"
    return repr(term)
