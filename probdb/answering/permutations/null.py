"""The z scores that a family's tests have when their condition is permuted.

A permutation leaves each side's sums within strata as they are. So only the count of both sides changes, and
that is a weighted sum of the side that stays in place. The formulas are in docs/statistical-tests.md.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from probdb.answering.permutations.family import Family, Side
from probdb.arrays.groups import in_groups, number_tuples
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.errors import LimitError
from probdb.stats.deviates import Tests, outstanding, tests_of
from probdb.stats.resampling import ShufflesWithin

MOST_CONDITIONS = 10_000
_MOST_FOUND = 2**23  # the tests that pass in one block; an empty `Found` takes the memory of 32
_WORTH_A_THREAD = 2**15  # tests
_LEAST_STUDIES = 1.5  # the effective number that a stratum needs to count in a comparison


class Found(NamedTuple):
    """In one permutation: the largest z score, and the tests that pass the threshold, with theirs."""

    highest: float
    tests: Ints
    z: Floats


class _Weights(NamedTuple):
    """The studies' weights for a condition, none below 0: their mean over all draws, and a block's."""

    mean: Floats
    drawn: Callable[[Ints], Floats]


@dataclass(frozen=True, eq=False)
class _Condition:
    numbers: Ints  # of the tests that have it
    tests: Tests
    weights: Callable[[], _Weights]


class Null:
    """The statistic. With `positive_only`, a z score below 0 counts as 0."""

    def __init__(self, family: Family, count: int, seed: int, threshold: float, positive_only: bool) -> None:
        rule = family.rule
        assert rule.given
        self._family, self._threshold, self._positive_only = family, threshold, positive_only
        kept, *moved = (family.side(formula) for formula in (rule.body, rule.given, rule.versus) if formula)
        # Moving the event one way is moving the condition the other way, so the side with fewer keys moves.
        is_swapped = not rule.versus and kept.keys.count < moved[0].keys.count
        if is_swapped:
            kept, moved = moved[0], [kept]
        keys = len(number_tuples([side.key_of_test for side in moved], len(family.z))[1])
        if keys > MOST_CONDITIONS:
            raise rule.span.error(
                f"this test has {keys:,} conditions to permute, and the limit is {MOST_CONDITIONS:,}",
                "Keep the voxels, or the longest list of keys, left of // alone.",
                LimitError,
            )
        by_study = [family.by_study(side) for side in moved]
        self.scheme = ShufflesWithin(family.strata, count, seed)
        weights: Callable[..., _Weights] = (
            _shuffled_in_union if rule.versus else partial(_shuffled, inverse=is_swapped)
        )

        def weights_for(test: int) -> _Weights:
            pairs = zip(by_study, moved, strict=True)
            return weights(family.strata, *(each.of(side.key_of_test[test]) for each, side in pairs))

        self._sums = family.sums(kept)
        self._conditions = []
        for numbers in _alike(moved, [each.of for each in by_study]):
            made, places = partial(weights_for, numbers[0]), self._sums.places[kept.key_of_test[numbers]]
            (values,), (scale,) = self._sums.of(made().mean[None])
            expected = np.nan_to_num(values[places]) * scale
            tests = tests_of(places, expected, family.constants[numbers], family.is_score_test)
            self._conditions.append(_Condition(numbers, tests, made))

    def block(self, share_passing: float) -> int:
        """How many permutations to take at a time. It changes no result."""
        room = int(_MOST_FOUND / (share_passing * len(self._family.z) + 32 * len(self._conditions)))
        return max(1, min(room, self._sums.block))

    def __call__(self, block: Ints) -> list[Found]:
        by_condition = [self._found(condition, block) for condition in self._conditions]
        return [
            Found(max(highest), np.concatenate(tests), np.concatenate(z))
            for highest, tests, z in (zip(*parts, strict=True) for parts in zip(*by_condition, strict=True))
        ]

    def _found(self, condition: _Condition, block: Ints) -> list[Found]:
        values, scales = self._sums.of(condition.weights().drawn(block))

        def of_draw(draw: int) -> Found:
            highest, places, z = outstanding(
                values[draw], scales[draw], condition.tests, self._threshold, self._positive_only
            )
            return Found(highest, condition.numbers[places], z)

        threads = None if len(condition.numbers) >= _WORTH_A_THREAD else 1
        return list(in_threads(of_draw, range(len(block)), threads=threads))


def _alike(sides: list[Side], probabilities: list[Callable[[int], Floats]]) -> Iterator[Ints]:
    """The tests in groups whose conditions have the same probability in every study."""
    kinds = []
    for side, of_key in zip(sides, probabilities, strict=True):
        seen: dict[bytes, int] = {}
        digests = (blake2b(of_key(key).data).digest() for key in range(side.keys.count))
        kinds.append(np.array([seen.setdefault(each, len(seen)) for each in digests])[side.key_of_test])
    numbers, examples = number_tuples(kinds, len(kinds[0]))
    order, starts = in_groups(numbers, len(examples))
    yield from np.split(order, starts[1:-1])


def _shuffled(strata: Ints, values: Floats, *, inverse: bool) -> _Weights:
    def drawn(block: Ints) -> Floats:
        if not inverse:
            return values[block]
        weights = np.empty(block.shape)
        np.put_along_axis(weights, block, values[None], axis=1)
        return weights

    return _Weights(_share(strata, values, np.ones(len(values))), drawn)


def _shuffled_in_union(strata: Ints, first: Floats, second: Floats) -> _Weights:
    """The studies that meet either condition trade their contrasts, which are raised so that none is below 0.

    Random signs on the contrasts would reject too often where the conditions are probabilities.
    """
    union = np.flatnonzero(first + second)
    union = union[np.argsort(strata[union], kind="stable")]
    contrast = _contrast(strata, first, second)[union]
    lift = -contrast.min(initial=0)

    def drawn(block: Ints) -> Floats:
        weights = np.zeros(block.shape)
        weights[:, union] = lift + contrast[np.argsort(strata[union] * len(strata) + block[:, union], axis=1)]
        return weights

    return _Weights(lift * np.sign(first + second), drawn)


def _contrast(strata: Ints, first: Floats, second: Floats) -> Floats:
    both, squares = first + second, first**2 + second**2
    counts = np.bincount(strata, squares) ** 2 > _LEAST_STUDIES * np.bincount(strata, squares**2)
    return np.where(counts[strata], first - both * _share(strata, first, both), 0)


def _share(strata: Ints, part: Floats, whole: Floats) -> Floats:
    """For each study, the ratio of two sums over its stratum, or 0 where the second is."""
    parts, wholes = np.bincount(strata, part), np.bincount(strata, whole)
    return np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)[strata]
