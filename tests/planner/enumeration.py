"""A checked program's answer on a tiny synthetic database, from its possible worlds alone."""

from functools import cache

import numpy as np
import pyarrow as pa

from probdb.api.database import Database
from probdb.arrays import arrow
from probdb.data_loaders.atlases.atlas import NETWORK_REGIONS, REGION_VOXELS, REGIONS, Atlas
from probdb.data_loaders.corpus import STUDIES, TOPIC_LOADINGS, TOPICS, Corpus, peaks_table
from probdb.loading.atlas import add_atlas
from probdb.loading.corpus import store_corpus
from probdb.logic import formulas as f
from probdb.logic import terms as t
from probdb.logic.node import walk
from probdb.logic.program import Kind
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.planner.lifted import syntax as x
from tests.planner.lifted import worlds

# There are so few voxels and peaks that a coin for each voxel near each study still leaves few worlds.
VOXELS = {(-16, 0, 0): "r0", (-4, 0, 0): "r0", (0, 0, 0): "r1", (4, 0, 0): "r1", (16, 4, 0): "r2"}
PEAKS = [  # the study, the analysis and the point
    ("s1", "1", (0.5, 0, 0)),
    ("s1", "2", (4, 0, 1)),
    ("s2", "1", (-7, 1, 0)),
    ("s2", "1", (-8.5, 0, 0)),
    ("s3", "1", (3, 0, 0)),
    ("s3", "2", (15, 0, 0)),
]
LOADINGS = {("a", "s1"): 0.7, ("a", "s2"): 0.2, ("a", "s3"): 0.4, ("b", "s1"): 0.3, ("b", "s4"): 0.9}


@cache
def tiny_database():
    mask = np.zeros((9, 2, 2), bool)
    mask[tuple(((np.add(list(VOXELS), [16, 0, 0])) // 4).T)] = True
    store = Store.memory(Grid(((4.0, 0, 0, -16.0), (0, 4.0, 0, 0), (0, 0, 4.0, 0)), mask.shape, lambda: mask))
    studies, analyses, points = map(list, zip(*PEAKS, strict=True))
    listed = {
        "study": ["s1", "s2", "s3", "s4"],
        "year": [2004, 2001, 2002, None],
        "subjects": [12, 30, 17, 8],
    }
    corpus = Corpus(
        studies=arrow.table(STUDIES, listed),
        peaks=peaks_table(np.array(points).T, np.zeros(len(PEAKS), int), study=studies, analysis=analyses),
        topics=arrow.table(TOPICS, {"model": ["lda"] * 2, "topic": ["a", "b"]}),
        topic_loadings=pa.Table.from_pylist(
            [{"model": "lda", "topic": topic, "study": s, "prob": p} for (topic, s), p in LOADINGS.items()],
            TOPIC_LOADINGS,
        ),
    )
    store_corpus(store, corpus, name="synthetic")
    regions = [{"atlas": "soft", "region": f"r{label}", "label": label + 1} for label in range(3)]
    voxels = [("soft", name, *at, (1 + n) / 8, True) for n, (at, name) in enumerate(VOXELS.items())]
    tables = pa.Table.from_pylist(regions, REGIONS), arrow.from_rows(REGION_VOXELS, voxels)
    with store.commit() as change:
        add_atlas(change, Atlas("soft", *tables, NETWORK_REGIONS.empty_table()))
    return Database(store)


def enumerated(program):
    """The sorted rows of the result. It raises `worlds.TooLarge` if there are too many coins."""
    rules = [rule for relation in program.relations.values() for rule in relation.rules]
    nodes = walk(*(part for rule in rules for part in rule.parts))
    relations = [_stored(node.name) for node in nodes if isinstance(node, f.Stored)]
    for each in program.relations.values():
        statements = (*(x.Rule(row, weight=weight) for row, weight in each.facts), *map(_rule, each.rules))
        relations.append(
            x.Relation(each.name, (), statements, each.probabilistic, each.choice_keys, cycle=each.cycle)
        )
    return worlds.answer(x.Program({each.name: each for each in relations}), program.result)


@cache
def _stored(name):
    rows = tiny_database().sql(f"FROM {name}").to_arrow().to_pylist()
    return x.Relation(
        f"table {name}", (), tuple(x.Rule(tuple(row.values())) for row in rows), False, stored=True
    )


def _rule(rule):
    head = [_term(term) for term in rule.head]
    head = tuple(x.PROB_WITH_ZEROS if rule.with_zeros and term == x.PROB else term for term in head)
    weight = _term(rule.weight) if rule.weight else x.UNIFORM if rule.kind is Kind.CHOICE else None
    given = rule.given and _conjunction(rule.given, frozenset())
    known = rule.given.variables if rule.given and not rule.with_zeros else frozenset()
    return x.Rule(head, _conjunction(rule.body, known), weight, given)


def _conjunction(formula, known):
    """Its parts, in an order in which each can be evaluated."""
    waiting, parts = list(f.conjuncts(formula)), []
    while waiting:
        part = min((p for p in waiting if f.is_safe(p, known)), key=lambda p: len(p.variables - known))
        waiting.remove(part)
        parts.append(_formula(part, known))
        known |= part.variables
    return x.And(tuple(parts))


def _formula(formula, known):
    match formula:
        case f.Atom(f.Stored(name), args):
            terms = tuple(x.Var(f"_{at}") if arg is t.ANY else _term(arg) for at, arg in enumerate(args))
            return x.Exists(tuple(x.Var(f"_{at}") for at in range(len(args))), x.Atom(f"table {name}", terms))
        case f.Atom(f.Defined(name), args):
            return x.Atom(name, tuple(map(_term, args)))
        case f.Equal(left, right):
            return x.Compare("==", *map(_term, (left, right) if right.variables <= known else (right, left)))
        case f.Test(t.Call(sign, args)):
            return x.Compare(sign, *map(_term, args))
        case f.Or(parts):
            return x.Or(tuple(_conjunction(part, known) for part in parts))
        case f.Not(body):
            return x.Not(_conjunction(body, known))
    return x.Exists(tuple(map(_term, formula.bound)), _conjunction(formula.body, known - set(formula.bound)))


def _term(term):
    match term:
        case t.Var(name):
            return x.Var(name)
        case t.Const(value):
            return value
        case t.Measure("prob"):
            return x.PROB
        case t.Measure():  # Worlds give no evidence, so a result that shows this agrees with none.
            return np.nan
        case t.Call("cast", (arg,), t.REAL):
            return _term(arg)
    return x.Call(term.function.replace("euclidean", "EUCLIDEAN"), tuple(map(_term, term.args)))
