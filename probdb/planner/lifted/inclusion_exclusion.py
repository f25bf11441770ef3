"""A Boolean combination of queries as a signed sum of their unions.

Equivalent unions are one term, so that those whose coefficients cancel are never computed: this is
Möbius inversion on the query's lattice (Dalvi and Suciu, 2012).
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import product

from probdb.logic.formulas import And, Formula, Not, Or, disjoin
from probdb.planner.lifted.minimise import Spend, implies

# The coefficient of each product of numbered indicators, which are 0 or 1.
Polynomial = dict[frozenset[int], int]


def signed_unions(formula: Formula, spend: Spend) -> tuple[int, list[tuple[int, Formula]]]:
    """A constant and terms such that P(formula) = constant + Σ coefficient · P(not union)."""
    queries: list[Formula] = []

    @cache
    def stronger(one: int, other: int) -> bool:
        return implies(queries[one], queries[other], spend)

    def number(query: Formula) -> int:
        queries.append(query)
        last = len(queries) - 1
        return next(place for place in range(last + 1) if stronger(place, last) and stronger(last, place))

    def weakest(union: frozenset[int]) -> frozenset[int]:
        spend()
        return frozenset(i for i in union if not any(i != j and stronger(i, j) for j in union))

    # Each indicator is that of "this query fails", so a product of them is "their union fails".
    terms = polynomial(formula, lambda query: _one_minus({frozenset([number(query)]): 1}), weakest)
    constant = terms.pop(frozenset(), 0)
    return constant, [(factor, disjoin(queries[i] for i in sorted(union))) for union, factor in terms.items()]


def polynomial(
    formula: Formula,
    of_literal: Callable[[Formula], Polynomial],
    simplified: Callable[[frozenset[int]], frozenset[int]] = frozenset,
) -> Polynomial:
    """The polynomial that is 1 where a Boolean combination holds, and 0 elsewhere."""

    def times(left: Polynomial, right: Polynomial) -> Polynomial:
        total: Counter[frozenset[int]] = Counter()
        for (one, a), (other, b) in product(left.items(), right.items()):
            total[simplified(one | other)] += a * b
        return {factors: coefficient for factors, coefficient in total.items() if coefficient}

    def all_of(parts: Iterator[Polynomial]) -> Polynomial:
        return reduce(times, parts, next(parts, {frozenset(): 1}))

    if not isinstance(formula, And | Or | Not):
        return of_literal(formula)
    parts = (polynomial(part, of_literal, simplified) for part in formula.subformulas)
    if isinstance(formula, Or):
        return _one_minus(all_of(map(_one_minus, parts)))
    return all_of(parts) if isinstance(formula, And) else _one_minus(next(parts))


def _one_minus(polynomial: Polynomial) -> Polynomial:
    result = {union: -coefficient for union, coefficient in polynomial.items()}
    result[frozenset()] = result.get(frozenset(), 0) + 1
    return {union: coefficient for union, coefficient in result.items() if coefficient}
