"""A Boolean combination of queries as a signed sum of their unions.

Equivalent unions are one term, so that those whose coefficients cancel are never computed: this is
Möbius inversion on the query's lattice (Dalvi and Suciu, 2012).
"""

from collections import Counter
from functools import cache, reduce

from probdb.logic.formulas import And, Formula, Not, Or, disjoin
from probdb.planner.lifted.minimise import Spend, implies

# A polynomial in the indicators of "this query fails". A product of them is "their union fails".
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

    def times(left: Polynomial, right: Polynomial) -> Polynomial:
        product: Counter[frozenset[int]] = Counter()
        for one, a in left.items():
            for other, b in right.items():
                spend()
                union = one | other
                weakest = (i for i in union if not any(i != j and stronger(i, j) for j in union))
                product[frozenset(weakest)] += a * b
        return {union: coefficient for union, coefficient in product.items() if coefficient}

    def polynomial(part: Formula) -> Polynomial:
        match part:
            case Not(body):
                return _one_minus(polynomial(body))
            case And(parts):
                return reduce(times, map(polynomial, parts))
            case Or(parts):
                return _one_minus(reduce(times, (_one_minus(polynomial(each)) for each in parts)))
        return _one_minus({frozenset([number(part)]): 1})

    terms = polynomial(formula)
    constant = terms.pop(frozenset(), 0)
    return constant, [(factor, disjoin(queries[i] for i in sorted(union))) for union, factor in terms.items()]


def _one_minus(polynomial: Polynomial) -> Polynomial:
    result = {union: -coefficient for union, coefficient in polynomial.items()}
    result[frozenset()] = result.get(frozenset(), 0) + 1
    return {union: coefficient for union, coefficient in result.items() if coefficient}
