"""The meaning of a program, by evaluating it in every possible world. It uses nothing of probdb.

An event is an integer whose bit w says whether it happens in world w, so one pass covers all worlds.
"""

import math
import operator
import statistics
from collections import defaultdict

import numpy as np

from tests.planner.lifted.syntax import (
    AGGREGATES,
    PROB,
    PROB_WITH_ZEROS,
    UNIFORM,
    And,
    Atom,
    Call,
    Compare,
    Not,
    Or,
    Param,
    Var,
    is_aggregate,
    nodes,
)

BITS = 17
ALWAYS = (1 << 2**BITS) - 1
MOST_TUPLES = 60


def _event(happens):
    return int.from_bytes(np.packbits(happens, bitorder="little").tobytes(), "little")


_BIT_IS_SET = [_event((np.arange(2**BITS) >> bit) & 1) for bit in range(BITS)]

_FUNCTIONS = {
    "peak_count_band": lambda peaks: 1 + int(np.log(peaks) / np.log(1.25)),
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "negate": operator.neg,
    "abs": abs,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "floor": math.floor,
    "cast": int,
    "nearest_centre": lambda value, origin, step: origin + step * round((value - origin) / step),
    "sign": lambda value: (value > 0) - (value < 0),
    "least": min,
    "EUCLIDEAN": lambda *axes: math.sqrt(sum((a - b) ** 2 for a, b in zip(axes[:3], axes[3:], strict=True))),
    "nullif": lambda value, other: None if value == other else value,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_AGGREGATES = {
    "sum": sum,
    "mean": statistics.fmean,
    "min": min,
    "max": max,
    "median": statistics.median,
    "std": lambda values: statistics.stdev(values) if len(values) > 1 else None,
    "prob_or": lambda values: 1 if 1 in values else -math.expm1(sum(math.log1p(-p) for p in values)),
}


class TooLarge(Exception):
    pass


class Invalid(Exception):
    """The program's numbers are no probabilities, and probdb must say so."""


def answer(program, result="ans"):
    """The rows of the result, sorted."""
    worlds = _Worlds()
    for relation in program.relations.values():
        if relation.name not in worlds.tuples:
            worlds.derive([program.relations[name] for name in relation.cycle or [relation.name]])
    found = worlds.tuples[result]
    if program.relations[result].probabilistic:
        return sorted((*row, worlds.probability(event)) for row, event in found.items())
    return sorted(found)


def _value(term, binding, group=()):
    match term:
        case Var():
            return binding[term]
        case Param():
            return term.value
        case Call("count", args):
            return len({tuple(_value(arg, each) for arg in args) for each in group} if args else group)
        case Call("percentile", (arg, level)):
            return float(np.percentile([_value(arg, each) for each in group], level)) if group else None
        case Call("corr", args):
            sides = [[_value(arg, each) for each in group] for arg in args]
            return statistics.correlation(*sides) if all(len(set(side)) > 1 for side in sides) else None
        case Call(name, (arg,)) if name in AGGREGATES:
            return (
                _AGGREGATES[name]([_value(arg, each) for each in group]) if group or name == "sum" else None
            )
        case Call(name, args):
            values = [_value(arg, binding, group) for arg in args]
            return None if None in values else _FUNCTIONS[name](*values)
    return term


def _variables(*terms):
    return list(dict.fromkeys(node for node in nodes(terms) if isinstance(node, Var)))


def _matched(args, row, binding):
    binding = dict(binding)
    for arg, value in zip(args, row, strict=True):
        if value is None and not (isinstance(arg, Var) and arg.name.startswith("_")):
            return None
        if isinstance(arg, Var) and arg not in binding:
            binding[arg] = value
        elif _value(arg, binding) != value:
            return None
    return binding


class _Worlds:
    def __init__(self):
        self.tuples = {}
        self._weights = np.ones(1)
        self._coins = {}
        self._choices = set()

    def probability(self, event):
        count = len(self._weights)
        raw = np.frombuffer((event & ((1 << count) - 1)).to_bytes(count // 8 + 1, "little"), np.uint8)
        return float(self._weights[np.unpackbits(raw, count=count, bitorder="little").view(bool)].sum())

    def _outcomes(self, weights):
        """The events of one more independent random variable."""
        possible = [place for place, weight in enumerate(weights) if weight > 0]
        first, width = len(self._weights).bit_length() - 1, (len(possible) - 1).bit_length()
        if first + width > BITS:
            raise TooLarge
        events, padded = [0] * len(weights), np.zeros(2**width)
        padded[: len(possible)] = [weights[place] for place in possible]
        for code in range(2**width):  # a spare code repeats a possible world, with no weight
            event = ALWAYS
            for bit in range(width):
                event &= _BIT_IS_SET[first + bit] ^ (0 if code >> bit & 1 else ALWAYS)
            events[possible[code % len(possible)]] |= event
        self._weights = np.outer(padded, self._weights).ravel()
        return events

    def derive(self, component):
        self.tuples.update((relation.name, {}) for relation in component)
        if component[0].choice_keys is not None:
            self._choose(component[0])
            return
        while True:
            before = [dict(self.tuples[relation.name]) for relation in component]
            for relation in component:
                held = self.tuples[relation.name]
                for number, rule in enumerate(relation.rules):
                    for row, event in list(self._derived(relation, number, rule)):
                        if event:
                            held[row] = held.get(row, 0) | event
                if len(held) > MOST_TUPLES:
                    raise TooLarge
            if not component[0].cycle or before == [self.tuples[each.name] for each in component]:
                return

    def _derived(self, relation, number, rule):
        if PROB in rule.head or PROB_WITH_ZEROS in rule.head:
            yield from ((row, ALWAYS) for row in self._query(rule))
        elif rule.weight is None:
            yield from [(rule.head, ALWAYS)] if relation.stored else self._rows(rule.head, rule.body).items()
        else:
            rows = self._rows((*rule.head, rule.weight), rule.body)
            for row, p in _weights_of(rows).items():
                if (relation.name, number, row) not in self._coins:
                    self._coins[relation.name, number, row] = self._outcomes([p, 1 - p])[0]
                yield row, self._coins[relation.name, number, row] & rows[*row, p]

    def _choose(self, relation):
        self._choices.add(relation.name)
        is_uniform = relation.rules[0].weight == UNIFORM
        heads = [((*rule.head, 1 if is_uniform else rule.weight), rule.body) for rule in relation.rules]
        choices = defaultdict(dict)
        for row, weight in _weights_of([row for head in heads for row in self._rows(*head)]).items():
            choices[row[: relation.choice_keys]][row] = weight
        for choice in choices.values():
            weights = [1 / len(choice) if is_uniform else weight for weight in choice.values()]
            if sum(weights) > 1 + 1e-9:
                raise Invalid
            events = self._outcomes([*weights, 1 - sum(weights) if sum(weights) < 1 - 1e-9 else 0])
            self.tuples[relation.name].update((row, e) for row, e in zip(choice, events, strict=False) if e)

    def _query(self, rule):
        kept = _variables(rule.head)

        def side(formula, variables):
            found = self._rows(variables, formula).items()
            return [(dict(zip(variables, row, strict=True)), self.probability(e)) for row, e in found]

        def alone(formula):
            free = {variable for binding, _ in self._solve(formula, {}) for variable in binding}
            return side(formula, [variable for variable in kept if variable in free])

        if rule.given is None:
            results = side(rule.body, kept)
        else:
            conditions, joint = alone(rule.given), side(And((rule.given, rule.body)), kept)
            results = [
                (binding, p / q)
                for binding, p in joint
                for part, q in conditions
                if part.items() <= binding.items()
            ]
            # The left side is taken alone, but for the choices that both sides are about.
            atoms = (part for part in rule.given.parts if isinstance(part, Atom))
            choices = [atom for atom in atoms if atom.name in self._choices]
            for left, _ in alone(And((rule.body, *choices))) if PROB_WITH_ZEROS in rule.head else ():
                for right, _ in conditions:
                    if left | right == right | left and all(left | right != known for known, _ in joint):
                        results.append((left | right, 0.0))
        for binding, p in results:
            yield tuple(p if term in (PROB, PROB_WITH_ZEROS) else _value(term, binding) for term in rule.head)

    def _rows(self, terms, body):
        """The worlds in which the body gives each row of the terms."""
        rows = defaultdict(int)
        if not is_aggregate(tuple(terms)):
            for binding, event in self._solve(body, {}):
                rows[tuple(_value(term, binding) for term in terms)] |= event
        else:
            keys = [term for term in terms if not is_aggregate(term)]
            groups = defaultdict(list) if _variables(*keys) else {tuple(_value(k, {}) for k in keys): []}
            for binding in {frozenset(each.items()): each for each, _ in self._solve(body, {})}.values():
                groups[tuple(_value(key, binding) for key in keys)].append(binding)
            for group in groups.values():
                rows[tuple(_value(term, group[0] if group else {}, group) for term in terms)] = ALWAYS
        return {row: event for row, event in rows.items() if None not in row}

    def _solve(self, formula, binding):
        """The extensions of the binding, each with some worlds in which it makes the formula true."""
        match formula:
            case Atom(name, args):
                found = ((_matched(args, row, binding), event) for row, event in self.tuples[name].items())
                return [(extended, event) for extended, event in found if extended is not None]
            case Compare("in", left, values):
                holds = _value(left, binding) in [_value(value, binding) for value in values]
                return [(binding, ALWAYS)] if holds else []
            case Compare("==", Var() as variable, term) if variable not in binding:
                value = _value(term, binding)
                return [] if value is None else [({**binding, variable: value}, ALWAYS)]
            case Compare(sign, left, right):
                return [(binding, ALWAYS)] if _value(Call(sign, (left, right)), binding) else []
            case And(parts):
                found = [(binding, ALWAYS)]
                for part in parts:
                    found = [
                        (extended, both)
                        for so_far, event in found
                        for extended, more in self._solve(part, so_far)
                        if (both := more if event is ALWAYS else event & more)
                    ]
                    if len(found) > 5 * MOST_TUPLES:
                        raise TooLarge
                return found
            case Or(parts):
                return [each for part in parts for each in self._solve(part, binding)]
            case Not(body):
                happens = 0
                for _, event in self._solve(body, binding):
                    happens |= event
                return [] if happens == ALWAYS else [(binding, happens ^ ALWAYS)]

        def outer(inner):
            return {variable: value for variable, value in inner.items() if variable not in formula.bound}

        return [(binding | outer(inner), event) for inner, event in self._solve(formula.body, outer(binding))]


def _weights_of(rows):
    weights = {}
    for *row, weight in rows:
        if not 0 <= weight <= 1 or weights.setdefault(tuple(row), weight) != weight:
            raise Invalid
    return weights
