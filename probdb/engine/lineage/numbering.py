"""From tables of ground clauses to arrays of numbers.

A literal is twice its atom's number, plus 1 if negated. Atom 0 never holds, so 0 is false and 1 is true.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import rank_rows
from probdb.arrays.types import Floats, Ints
from probdb.engine.lineage.budget import Budget
from probdb.engine.lineage.formula import TRUE
from probdb.engine.runner import Runner
from probdb.logic.graphs import reachable
from probdb.plan.nodes import CHOICE_SLACK, Clause, Coins, Ground, Lineage, Table, inputs

Columns = list[pa.ChunkedArray]

_WIDEST_BODY = 6  # longer bodies are split, since every row is padded to the longest


@dataclass(frozen=True)
class GroundProgram:
    heads: Ints  # an atom per clause
    bodies: Ints  # a row of literals per clause, padded with TRUE
    goals: Ints  # literals
    p: Floats  # per atom; 0 for any but a coin
    q: Floats  # 1 − p
    choice: Ints  # per atom: the number of its choice, or -1
    choice_atoms: Ints  # per choice: the start and the end of its atoms
    no_pick: Floats  # per choice


def number_atoms(nodes: Sequence[Lineage], runner: Runner) -> tuple[GroundProgram, list[tuple[int, Columns]]]:
    """One program for all nodes, and for each node how many of `goals` are its own, and their arguments."""
    coins, clauses, goal_names = _merge(nodes)
    tables = _fetch(nodes, coins, clauses, runner)
    budget = _budget(nodes, tables, runner)
    uses: dict[str, dict[tuple[Table, tuple[int, ...]], None]] = defaultdict(dict)
    for coin in coins:
        uses[coin.name][coin.table, _arguments(coin)] = None
    for clause in clauses:
        for atom in (clause.head, *clause.body):
            uses[atom.name][clause.table, atom.columns] = None

    numbers: dict[tuple[str, Table, tuple[int, ...]], Ints] = {}
    goals: dict[str, tuple[Ints, Columns]] = {}
    count = 1
    for name, places in uses.items():
        rows = [tables[table].num_rows for table, _ in places]
        columns = [
            _concatenate(
                [tables[table].column(index) for (table, _), index in zip(places, indices, strict=True)]
            )
            for indices in zip(*(indices for _, indices in places), strict=True)
        ]
        ranks, examples = rank_rows(columns, sum(rows))
        for place, stretch in zip(
            places, np.split(ranks + count, np.cumsum(rows[:-1], dtype=int)), strict=True
        ):
            numbers[name, *place] = stretch
        if name in goal_names:
            arguments = [column.take(from_numpy(examples)) for column in columns]
            goals[name] = 2 * np.arange(count, count + len(examples)), arguments
        count += len(examples)
        budget.check_time()

    blocks = []
    for clause in clauses:
        body = [2 * numbers[a.name, clause.table, a.columns] + (not a.positive) for a in clause.body]
        while len(body) > _WIDEST_BODY:
            helpers = np.arange(count, count + len(body[0]))
            count += len(helpers)
            blocks.append((helpers, body[:_WIDEST_BODY]))
            body = [*body[_WIDEST_BODY:], 2 * helpers]
        blocks.append((numbers[clause.head.name, clause.table, clause.head.columns], body))

    atoms = [numbers[coin.name, coin.table, _arguments(coin)] for coin in coins]
    weights = _weights(coins, [tables[coin.table] for coin in coins], atoms, count)
    literals = np.concatenate([goals[name][0] for name in goal_names])
    heads, bodies = _stack(blocks)
    program = GroundProgram(heads, bodies, literals, *weights)
    return program, [(len(goals[name][0]), goals[name][1]) for name in goal_names]


def _merge(nodes: Sequence[Lineage]) -> tuple[list[Coins], list[Clause], list[str]]:
    """Rename relations so that two have one name only if they have one definition."""
    names: dict[tuple[str, frozenset[Coins | Clause]], str] = {}
    coins: dict[Coins, None] = {}
    clauses: dict[Clause, None] = {}
    goals = []
    for node in nodes:
        statements: dict[str, list[Coins | Clause]] = defaultdict(list)
        for coin in node.coins:
            statements[coin.name].append(coin)
        for clause in node.clauses:
            statements[clause.head.name].append(clause)
        needed = _needed(node.goal, statements)
        new = {}
        for name in needed:
            below = _needed(name, statements) if len(nodes) > 1 else []
            definition = frozenset(statement for other in below for statement in statements[other])
            new[name] = names.setdefault((name, definition), f"{len(names)}")
        for name in needed:
            for index, statement in enumerate(statements[name]):
                if isinstance(statement, Clause):
                    head, *body = (replace(a, name=new[a.name]) for a in (statement.head, *statement.body))
                    clauses[Clause(head, tuple(body), statement.table)] = None
                elif len(statements[name]) == 1:
                    coins[replace(statement, name=new[name])] = None
                else:
                    own, arguments = f"{new[name]}.{index}", _arguments(statement)
                    coins[replace(statement, name=own)] = None
                    clauses[
                        Clause(Ground(new[name], arguments), (Ground(own, arguments),), statement.table)
                    ] = None
        goals.append(new[node.goal])
    return list(coins), list(clauses), goals


def _needed(name: str, statements: dict[str, list[Coins | Clause]]) -> list[str]:
    def read_by(reader: str) -> list[str]:
        return [atom.name for each in statements[reader] if isinstance(each, Clause) for atom in each.body]

    return list(reachable(name, read_by))


def _arguments(coin: Coins) -> tuple[int, ...]:
    return tuple(range(len(coin.table.types) - 2))


def _fetch(
    nodes: Sequence[Lineage], coins: list[Coins], clauses: list[Clause], runner: Runner
) -> dict[Table, pa.Table]:
    atoms_per_row: dict[Table, int] = defaultdict(int)
    for coin in coins:
        atoms_per_row[coin.table] += 1
    for clause in clauses:
        atoms_per_row[clause.table] += 1 + len(clause.body)
    left = runner.limits.lineage
    tables = {}
    for table, atoms in atoms_per_row.items():
        tables[table] = runner.fetch(table, limit=left // atoms + 1)
        left -= tables[table].num_rows * atoms
        if left < 0:
            excess = "needs ground rules with more than {:,} atoms"
            raise _budget(nodes, tables, runner).refusal("lineage", excess)
    return tables


def _budget(nodes: Sequence[Lineage], tables: dict[Table, pa.Table], runner: Runner) -> Budget:
    """A refusal names the node that has the most rows so far."""

    def rows(node: Lineage) -> int:
        return sum(len(tables[table]) for table in inputs(node) if table in tables)

    return Budget(max(nodes, key=rows), runner)


def _concatenate(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    kind = columns[0].type
    return pa.chunked_array([chunk for column in columns for chunk in column.cast(kind).chunks], kind)


def _stack(blocks: list[tuple[Ints, list[Ints]]]) -> tuple[Ints, Ints]:
    heads = np.concatenate([np.zeros(0, np.int64), *(heads for heads, _ in blocks)])
    bodies = np.full((len(heads), max([1, *(len(body) for _, body in blocks)])), TRUE, np.int64)
    start = 0
    for block, body in blocks:
        for index, literals in enumerate(body):
            bodies[start : start + len(block), index] = literals
        start += len(block)
    return heads, bodies


def _weights(
    coins: list[Coins], tables: list[pa.Table], numbers: list[Ints], count: int
) -> tuple[Floats, Floats, Ints, Ints, Floats]:
    p, q, choice = np.zeros(count), np.ones(count), np.full(count, -1)
    no_pick = np.zeros(0)
    for coin, table, atoms in zip(coins, tables, numbers, strict=True):
        if not table.num_rows:
            continue
        weights = to_numpy(table.columns[-2])
        if coin.choice_keys is None:
            p[atoms], q[atoms] = weights, to_numpy(table.columns[-1])
            continue
        keys, _ = rank_rows(table.columns[: coin.choice_keys], table.num_rows)
        totals = np.bincount(keys, weights)
        always = totals >= 1 - CHOICE_SLACK
        weights = weights / np.where(always, totals, 1)[keys]
        left = np.where(always, 0, 1 - totals)
        heavy = weights > 0.75  # 1 − weight would lose digits
        others = np.bincount(keys, np.where(heavy, 0, weights)) + left
        p[atoms], q[atoms] = weights, np.where(heavy, others[keys], 1 - weights)
        choice[atoms] = len(no_pick) + keys
        no_pick = np.concatenate([no_pick, left])
    alternatives = np.flatnonzero(choice >= 0)
    extents = np.tile([count, 0], (len(no_pick), 1))
    np.minimum.at(extents[:, 0], choice[alternatives], alternatives)
    np.maximum.at(extents[:, 1], choice[alternatives], alternatives + 1)
    return p, q, choice, extents, no_pick
