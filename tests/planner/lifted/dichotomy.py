"""Decides whether a Boolean union of conjunctive queries is safe, as Dalvi and Suciu (2012) do.

It shatters and ranks the whole query first, where probdb splits only on demand. A conjunctive query is
a frozenset of (relation, arguments), in which a variable is text and a constant is an integer.
"""

from collections import Counter
from functools import cache
from itertools import combinations, product


def is_safe(union):
    """None if the query's lattice is too large to list."""
    constants = sorted({arg for query in union for _, args in query for arg in args if isinstance(arg, int)})
    try:
        return _safe(_minimal(ranked for query in union for ranked in _ranked(query, constants)))
    except OverflowError:
        return None


def _variables(query):
    return sorted({arg for _, args in query for arg in args if isinstance(arg, str)})


def _ranked(query, constants):
    """A query for each way that the variables can equal constants and be ordered.

    Each atom then lists distinct variables in rising order, and its relation's name tells the rest.
    """
    variables = _variables(query)
    ranks = [f"r{rank}" for rank in range(len(variables))]
    for values in product([*constants, *ranks], repeat=len(variables)):
        used = sorted({value for value in values if value in ranks})
        if used != ranks[: len(used)]:
            continue
        value_of, atoms = dict(zip(variables, values, strict=True)), set()
        for relation, args in query:
            args = [value_of.get(arg, arg) for arg in args]
            rising = sorted({arg for arg in args if arg in ranks})
            pattern = tuple(f"#{rising.index(arg)}" if arg in rising else str(arg) for arg in args)
            atoms.add(((relation, pattern), tuple(rising)))
        yield frozenset(atoms)


@cache
def _implies(premise, conclusion):
    def maps(atoms, found):
        if not atoms:
            return True
        (relation, args), *rest = atoms
        pairs = (dict(zip(args, target, strict=True)) for name, target in premise if name == relation)
        return any(found | more == more | found and maps(rest, found | more) for more in pairs)

    return maps(list(conclusion), {})


def _core(query):
    smaller = (query - {atom} for atom in sorted(query))
    return next((_core(rest) for rest in smaller if _implies(rest, query)), query)


def _weakest(items, implies):
    kept = []
    for item in items:
        if not any(implies(item, other) for other in kept):
            kept = [other for other in kept if not implies(other, item)] + [item]
    return kept


def _minimal(queries):
    return frozenset(map(_core, _weakest(queries, _implies)))


def _union_implies(premise, conclusion):
    return all(any(_implies(query, other) for other in conclusion) for query in premise)


def _connected(items, keys):
    groups = []
    for item in items:
        touching = [group for group in groups if any(keys(item) & keys(other) for other in group)]
        groups = [group for group in groups if group not in touching] + [frozenset([item]).union(*touching)]
    return groups


def _components(query):
    return _connected(query, lambda atom: set(atom[1]))


@cache
def _safe(union):
    ground = sorted({atom for query in union for atom in query if not atom[1]})
    if ground:
        holds = _minimal(query - {ground[0]} for query in union)
        return _safe(holds) and _safe(frozenset(query for query in union if ground[0] not in query))
    if not union or frozenset() in union:
        return True
    pieces = _connected(union, lambda query: {relation for relation, _ in query})
    if len(pieces) > 1:
        return all(map(_safe, pieces))
    if any(len(_components(query)) > 1 for query in union):
        return all(map(_safe, _uncancelled(union)))
    return _separates(sorted(union, key=sorted), [], {})


def _uncancelled(union):
    """The disjunctions in the lattice of the conjunctive normal form whose Möbius number is not 0."""
    clauses = [frozenset()]
    for query in union:
        longer = (_minimal([*clause, part]) for clause in clauses for part in _components(query))
        clauses = _weakest(longer, lambda one, other: _union_implies(other, one))
    if len(clauses) > 10:
        raise OverflowError
    numbers = Counter()
    for size in range(1, len(clauses) + 1):
        for some in combinations(clauses, size):
            term = _minimal(frozenset().union(*some))
            same = (known for known in numbers if _union_implies(term, known) and _union_implies(known, term))
            numbers[next(same, term)] += (-1) ** size
    return [term for term, number in numbers.items() if number]


def _separates(queries, without, places):
    """Look for a variable of each query that is in all its atoms, at one place per relation."""
    if not queries:
        return _safe(_minimal(without))
    query, *rest = queries
    for root in _variables(query):
        if all(root in args for _, args in query):
            more = {(relation, args.index(root)) for relation, args in query} | set(places.items())
            fixed = frozenset((name, tuple(arg for arg in args if arg != root)) for name, args in query)
            if len(dict(more)) == len(more) and _separates(rest, [*without, fixed], dict(more)):
                return True
    return False


def random_union(random):
    arities = dict(
        zip("RSTU", random.choice([(1, 2, 1, 2), (2, 1, 2), (2, 1), (1, 2, 3), (2,)]), strict=False)
    )
    constants = random.choice([(), (), (1,), (1, 2)])

    def query():
        terms = [*"xyzu"[: random.choice([2, 2, 3, 3, 4])] * 2, *constants]
        names = random.choices(list(arities), k=random.choice([1, 2, 2, 2, 3, 3, 4]))
        return frozenset((name, tuple(random.choices(terms, k=arities[name]))) for name in names)

    return [query() for _ in range(random.choice([1, 2, 2, 3]))]


def rules_of(union):
    bodies = (sorted(f"{name}({', '.join(map(str, args))})" for name, args in query) for query in union)
    return "\n".join(f"ans() :- {' & '.join(body)}." for body in bodies)


def facts_for(union):
    arities = {name: len(args) for query in union for name, args in query}
    return "".join(f"0.5 :: {name}({', '.join('1' * arity)}). " for name, arity in arities.items())
