"""Random programs, against the enumeration of their possible worlds and against ProbLog."""

from collections import Counter

import probdb
from tests.planner.lifted import generator, problog_peer, routes

_ABOUT_NUMBERS = ("a tuple has two", "sum to at most 1", "a number from 0 to 1")


def _fault(db, case, route):
    try:
        found = routes.outcome(route, db, case.text, case.program.params)
    except Exception as error:
        return repr(error)
    if isinstance(found, probdb.Error):
        is_due = case.rows is None and any(words in found.message for words in _ABOUT_NUMBERS)
        return None if is_due else str(found)
    if found is None or (case.rows is not None and routes.agree(found, case.rows)):
        return None
    return f"{found} in place of {case.rows or 'an error'}"


def _report(faults, seed, case, fault):
    faults.append(f"seed {seed}, {fault}\n{case.text}\n{case.program.params}")
    print(faults[-1], flush=True)


def test_every_route_gives_the_answer_of_the_possible_worlds(db, seeds):
    faults, tally = [], Counter()
    for seed in seeds(45):
        case = generator.case(seed)
        routes.add_tables(db, case.program)
        tried = [routes.by_plan, routes.by_shortcuts]
        tried += map(routes.without, routes.rules_used(db, case.text, case.program.params))
        tried += [routes.by_macro if case.program.params else routes.by_sql] * (seed % 5 == 0)
        for route in tried:
            if fault := _fault(db, case, route):
                _report(faults, seed, case, f"{route.__name__}: {fault}")
        tally.update(["programs", *(route.__name__ for route in tried)])
        tally["telling"] += generator.is_telling(case.program, case.rows)
        if tally["programs"] % 100 == 0:
            print(dict(tally), len(faults), "faults", flush=True)
    assert not faults
    assert tally["telling"] >= 0.8 * tally["programs"]


def test_problog_gives_the_same_answers(db, seeds, require):
    require(problog_peer.is_installed(), "needs ProbLog")
    faults, tally = [], Counter()
    for seed in seeds(30):
        case = generator.case(seed, portable=True)
        found = routes.outcome(routes.by_plan, db, case.text, case.program.params)
        peer = problog_peer.answer(case.program)
        if isinstance(found, probdb.Error) or not routes.agree(found, case.rows):
            _report(faults, seed, case, f"{found} in place of {case.rows}; ProbLog gives {peer}")
        elif peer is None or not routes.agree(found, peer, absolute=1e-12):
            print(f"seed {seed}: the worlds side with probdb, {found}, against ProbLog, {peer}", flush=True)
            tally["ProbLog gives up" if peer is None else "ProbLog differs"] += 1
        else:
            tally["agreed"] += 1
        if tally.total() % 100 == 0:
            print(dict(tally), len(faults), "faults", flush=True)
    assert not faults
    assert tally["agreed"] >= 0.95 * tally.total()
