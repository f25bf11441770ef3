"""A portable program in ProbLog's language, and ProbLog's answer to it."""

import signal
from importlib.util import find_spec

from tests.planner.lifted.syntax import PROB, And, Atom, Call, Compare, Not, Or, Param, Var, nodes

_MOST_SECONDS = 3  # of CPU time: ProbLog does not end on some small recursive programs
_SIGNS = {"==": "=", "!=": "\\=", "<": "@<", "<=": "@=<", ">": "@>", ">=": "@>="}


def is_installed():
    return find_spec("problog") is not None


def answer(program):
    """The rows, or None where ProbLog fails."""
    from problog.errors import ProbLogError
    from problog.program import PrologString
    from problog.sdd_formula import SDD

    writer = _Writer()
    for relation in program.relations.values():
        writer.relation(relation)
    found = {"r_ans": {}, "given": {}}
    previous = signal.signal(signal.SIGVTALRM, _give_up)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS, 0.1)  # repeats, as one can be swallowed
        marginals = SDD.create_from(PrologString("\n".join(writer.clauses))).evaluate()
    except (ProbLogError, AssertionError, TimeoutError):
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    for atom, p in marginals.items():
        if p > 1e-13:  # it subtracts, so an impossible tuple may be left with a trace
            found[atom.functor][tuple(arg.functor for arg in atom.args)] = p
    result = program.relations["ans"]
    if writer.conditioned is not None:
        return sorted(
            (*row, p / found["given"][tuple(row[place] for place in writer.conditioned)])
            for row, p in found["r_ans"].items()
        )
    has_number = result.probabilistic or PROB in result.rules[0].head
    return sorted((*row, p) if has_number else row for row, p in found["r_ans"].items())


def _give_up(*_):
    raise TimeoutError


def _atom(name, args):
    return f"{name}({', '.join(args)})" if args else name


def _name(variable):
    return f"V{variable.name}"


class _Writer:
    def __init__(self):
        self.clauses = []
        self.conditioned = None  # the head's places that the right side of // has
        self._count = 0

    def _fresh(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def relation(self, relation):
        name = f"r_{relation.name}"
        if relation.choice_keys is not None:
            choices = {}
            for rule in relation.rules:
                option = f"{rule.weight!r}::{_atom(name, list(map(str, rule.head)))}"
                choices.setdefault(rule.head[: relation.choice_keys], []).append(option)
            self.clauses += [f"{'; '.join(options)}." for options in choices.values()]
            return
        for rule in relation.rules:
            self._rule(name, rule)
        if relation.name == "ans":
            self._ask(name, sum(kind != "inexact" for kind in relation.kinds))

    def _ask(self, name, arity):
        self.clauses.append(f"query({_atom(name, ['_'] * arity)}).")

    def _rule(self, name, rule):
        bound, goals = set(), []
        if rule.given:
            self._goals(rule.given, bound, goals)
            self.conditioned = [place for place, term in enumerate(rule.head) if term in bound]
            self._clause("given", [_name(rule.head[place]) for place in self.conditioned], goals)
            self._ask("given", len(self.conditioned))
        self._goals(rule.body, bound, goals)
        args = [self._term(term, goals) for term in rule.head if term != PROB]
        if rule.weight is not None:
            # ProbLog has a coin for each binding of a rule, so the coin of the head's tuple is a fact apart.
            coin, columns = self._fresh("coin"), [f"C{place}" for place in range(len(args))]
            self.clauses.append(f"P::{_atom(coin, [*columns, 'P'])}.")
            goals.append(_atom(coin, [*args, self._term(rule.weight, goals)]))
        self._clause(name, args, goals)

    def _clause(self, name, args, goals):
        self.clauses.append(f"{_atom(name, args)} :- {', '.join(goals) or 'true'}.")

    def _term(self, term, goals):
        match term:
            case Var():
                return _name(term)
            case Param():
                return str(term.value)
            case Call(name, args):
                values, result = [self._term(arg, goals) for arg in args], self._fresh("T")
                called = _atom({"least": "min"}.get(name, name), values)
                goals.append(f"{result} is {called if name.isalpha() else f' {name} '.join(values)}")
                return result
        return str(term)

    def _goals(self, formula, bound, goals):
        """Add the goals of a formula, and the variables that it binds."""
        match formula:
            case Atom(name, args):
                goals.append(_atom(f"r_{name}", [self._term(arg, goals) for arg in args]))
                bound.update(arg for arg in args if isinstance(arg, Var))
            case Compare("in", left, values):
                self._goals(Or(tuple(Compare("==", left, value) for value in values)), bound, goals)
            case Compare(sign, left, right):
                goals.append(f"{self._term(left, goals)} {_SIGNS[sign]} {self._term(right, goals)}")
                bound.add(left)
            case And(parts):
                for part in parts:
                    self._goals(part, bound, goals)
            case Not(body):
                goals.append(f"\\+ {self._helper([body], set(bound), (), binds=False)}")
            case Or(parts):
                goals.append(self._helper(parts, bound, ()))
            case _:
                goals.append(self._helper([formula.body], bound, formula.bound))

    def _helper(self, branches, bound, local, *, binds=True):
        """A goal for a new predicate with a clause per branch."""
        name, outer, bodies = self._fresh("part"), bound.difference(local), []
        shared = outer.intersection(nodes(tuple(branches)))
        for branch in branches:
            inner, goals = set(outer), []
            self._goals(branch, inner, goals)
            bodies.append(goals)
            shared |= inner - outer - set(local) if binds else set()
        args = sorted(map(_name, shared))
        for goals in bodies:
            self._clause(name, args, goals)
        bound |= shared
        return _atom(name, args)
