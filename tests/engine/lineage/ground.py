"""Ground programs written as lists, a stand-in for the engine, and possible worlds as the reference."""

import itertools
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa

from probdb.arrays.arrow import from_values
from probdb.engine.lineage.stage import run_lineages
from probdb.logic.span import Span
from probdb.logic.terms import INT, REAL, TEXT
from probdb.plan.nodes import Clause, Coins, Ground, Lineage, Values
from probdb.settings import Limits

ARROW = {INT: pa.int64(), REAL: pa.float64(), TEXT: pa.string()}


@dataclass
class ValuesRunner:
    limits: Limits = field(default_factory=Limits)
    deadline: float = field(default_factory=lambda: time.monotonic() + 600)

    def fetch(self, table, limit=None):
        rows = table.rows[:limit]
        return pa.table(
            {
                f"c{i}": from_values([row[i] for row in rows], ARROW[kind])
                for i, kind in enumerate(table.types)
            }
        )


def values(rows):
    return Values(tuple(rows), tuple({int: INT, float: REAL, str: TEXT}[type(value)] for value in rows[0]))


@dataclass
class Program:
    """An atom is (name, *arguments), and a negated one starts its name with `~`."""

    coins: dict = field(default_factory=dict)
    choices: dict = field(default_factory=dict)  # the first argument is the key
    rules: list = field(default_factory=list)  # (head, *body); strata in order of the heads' names

    def lineage(self, goal):
        tables = defaultdict(list)
        for keys, atoms in ((None, self.coins), (1, self.choices)):
            for (name, *arguments), p in atoms.items():
                tables[name, keys].append((*arguments, p, 1 - p))
        coins = tuple(Coins(name, values(rows), keys) for (name, keys), rows in tables.items())
        forms = defaultdict(list)
        for rule in self.rules:
            form = tuple((atom[0], len(atom) - 1) for atom in rule)
            forms[form].append((*(value for atom in rule for value in atom[1:]), 0))
        clauses = []
        for form, rows in forms.items():
            columns = itertools.count()
            head, *body = (
                Ground(name.lstrip("~"), tuple(itertools.islice(columns, arity)), name[0] != "~")
                for name, arity in form
            )
            clauses.append(Clause(head, tuple(body), values(rows)))
        return Lineage(coins, tuple(clauses), goal, (), Span(3, 1, "the rule"), "it is a test.")

    def run(self, goal, runner=None):
        return as_dict(run_lineages([self.lineage(goal)], runner or ValuesRunner())[0])

    def enumerate(self, goal):
        events = [[({atom}, p), (set(), 1 - p)] for atom, p in self.coins.items()]
        groups = defaultdict(list)
        for atom, p in self.choices.items():
            groups[atom[:2]].append(({atom}, p))
        for group in groups.values():
            rest = 1 - math.fsum(p for _, p in group)
            events.append([*group, (set(), rest if rest > 1e-9 else 0)])
        worlds = [
            (self.least_model(set().union(*(atoms for atoms, _ in world))), math.prod(p for _, p in world))
            for world in itertools.product(*([pick for pick in event if pick[1]] for event in events))
        ]
        return {
            atom[1:]: tuple(
                math.fsum(p for model, p in worlds if (atom in model) == side) for side in (True, False)
            )
            for atom in {atom for model, _ in worlds for atom in model if atom[0] == goal}
        }

    def least_model(self, model):
        for stratum in sorted({head[0] for head, *_ in self.rules}):
            rules = [rule for rule in self.rules if rule[0][0] == stratum]
            while new := {
                head
                for head, *body in rules
                if head not in model
                and all((a[0][1:], *a[1:]) not in model if a[0][0] == "~" else a in model for a in body)
            }:
                model |= new
        return model


def as_dict(table):
    rows = [tuple(row.values()) for row in table.to_pylist()]
    return {row[:-2]: row[-2:] for row in rows}


def grid_reachability(width, height, p=0.6):
    program = Program(rules=[(("reach", 0, 0),)])
    cells = set(itertools.product(range(width), range(height)))
    for x, y in sorted(cells):
        for other in cells & {(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)}:
            program.coins["edge", x, y, *other] = p
            program.rules.append((("reach", *other), ("reach", x, y), ("edge", x, y, *other)))
    return program


def h0(left, right, study=0, p=0.3):
    program = Program()
    for x, y in itertools.product(range(left), range(right)):
        atoms = ("r", study, x), ("s", study, x, y), ("t", study, y)
        program.coins.update(dict.fromkeys(atoms, p))
        program.rules.append((("goal", study), *atoms))
    return program


def h0_probability(left, right, p=0.3):
    """By the number of `r` atoms that hold."""
    return math.fsum(
        math.comb(left, k) * p**k * (1 - p) ** (left - k) * (1 - (1 - p * (1 - (1 - p) ** k)) ** right)
        for k in range(left + 1)
    )
