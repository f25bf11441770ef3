"""The tests of one rule, and the two sides that they compare. Each is the answer to a rule made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from probdb.answering.permutations.sums import WeightedSums, weighted_sums
from probdb.arrays.groups import Groups, group, in_groups, reals
from probdb.arrays.types import Floats, Ints
from probdb.compilation import planned
from probdb.engine.runner import Runner
from probdb.engine.session import Session
from probdb.logic.formulas import Atom, Defined, Formula, conjoin, conjuncts, ordered, variables_of
from probdb.logic.program import Kind, Program, Rule, asking
from probdb.logic.terms import REAL, Measure, Term, Var
from probdb.planner.target import Target

_PROB = Measure("prob", REAL)


@dataclass(frozen=True, eq=False)
class Side:
    """One side of // or of versus. Its `keys` are the values of its `variables`, and each test has one."""

    formula: Formula
    variables: tuple[Var, ...]
    keys: Groups
    key_of_test: Ints


class Family:
    """Tests are numbered in the order of their variables' values, and studies in that of their names."""

    def __init__(
        self, session: Session, program: Program, rule: Rule, target: Target, runner: Runner
    ) -> None:
        assert rule.given
        self.rule, self._program, self._runner = rule, program, runner
        self._planned, self._target = partial(planned, session), target
        self.variables = ordered(variables_of(rule.head))
        self.is_score_test = rule.stratified or rule.versus is not None
        of_lrt = ("count_given", "count_event", "count_total", "dispersion")
        measures = ("z_score", *(("variance", "third_moment") if self.is_score_test else of_lrt))
        rows = self._rows(rule, [*self.variables, *(Measure(name, REAL) for name in measures)])
        self.tests, numbers = group(rows.columns[: len(self.variables)], len(rows))
        order = np.argsort(numbers)
        self.z, *constants = (reals(column)[order] for column in rows.columns[len(self.variables) :])
        self.constants = np.stack(
            constants, axis=1
        )  # as [test, constant], what turns a test's sum into its z

    @cached_property
    def studies(self) -> Groups:
        return group(self._everyone.columns[:-1], len(self._everyone))[0]

    @cached_property
    def strata(self) -> Ints:
        """The number of each study's stratum. One that has no peak, and so no band, is in stratum 0."""
        strata = np.zeros(self.studies.count + 1, np.int64)
        if self.rule.stratified and self._program.strata:
            table = self._runner.fetch(
                self._planned(replace(self._program, result=self._program.strata), self._target).result
            )
            strata[self.studies.find(table.columns[:-1], len(table))] = (
                1 + group(table.columns[-1:], len(table))[1]
            )
        return strata[:-1]

    def side(self, formula: Formula) -> Side:
        places = [place for place, variable in enumerate(self.variables) if variable in formula.variables]
        columns = self.tests.columns(np.arange(self.tests.count))
        keys, numbers = group([pa.chunked_array([columns[place]]) for place in places], self.tests.count)
        return Side(
            conjoin([formula, self._choice]), tuple(self.variables[at] for at in places), keys, numbers
        )

    def by_study(self, side: Side) -> "Probabilities":
        picks = self._choice.args
        rows = self._rows(self._plain(side.formula), [*picks, *side.variables, _PROB])
        keys = side.keys.find(rows.columns[len(picks) : -1], len(rows))
        studies = self.studies.find(rows.columns[: len(picks)], len(rows))
        values = reals(rows.columns[-1]) / self._everyone.columns[-1][0].as_py()
        order, starts = in_groups(keys, side.keys.count + 1)
        return Probabilities(starts, studies[order], values[order], self.studies.count)

    def sums(self, side: Side) -> WeightedSums:
        program = asking(self._program, self._plain(side.formula), [*side.variables, _PROB])
        plan = self._planned(program, replace(self._target, matrices=False, resampled=True))
        assert isinstance(self._choice.relation, Defined)
        choice = plan.choices[self._choice.relation.name].table
        return weighted_sums(plan.result, side.keys, choice, self.studies, self._runner)

    @cached_property
    def _choice(self) -> Atom:
        """The checker has seen to it that the condition has one uniform choice without a key."""
        assert self.rule.given
        for part in conjuncts(self.rule.given):
            if isinstance(part, Atom) and isinstance(part.relation, Defined):
                relation = self._program.relations[part.relation.name]
                if relation.choice_keys == 0 and relation.rules and relation.rules[0].weight is None:
                    return part
        raise AssertionError(self.rule)

    @cached_property
    def _everyone(self) -> pa.Table:
        return self._rows(self._plain(self._choice), [*self._choice.args, _PROB])

    def _plain(self, body: Formula) -> Rule:
        return Rule(Kind.QUERY, (), body, self.rule.span)

    def _rows(self, rule: Rule, head: Sequence[Term]) -> pa.Table:
        return self._runner.fetch(self._planned(asking(self._program, rule, head), self._target).result)


@dataclass(frozen=True, eq=False)
class Probabilities:
    """A side's probability in each study. Key k has the `studies` and `values` from `starts[k]` on."""

    starts: Ints
    studies: Ints
    values: Floats
    count: int

    def of(self, key: int) -> Floats:
        own = slice(self.starts[key], self.starts[key + 1])
        return np.bincount(self.studies[own], self.values[own], self.count).astype(float)
