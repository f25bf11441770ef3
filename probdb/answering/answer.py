"""A question to its result."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import duckdb

import probdb
from probdb.answering.roles import roles_of
from probdb.answering.statistical_tests import described_test
from probdb.answering.subsamples.options import sampling_of
from probdb.answering.worlds.options import worlds_of
from probdb.compilation import checked_program, planned, tables_read
from probdb.engine.execution import Execution
from probdb.engine.session import Session
from probdb.errors import Error, LimitError, warn
from probdb.language.blame import at_its_rule
from probdb.language.source import located
from probdb.logic.program import Program
from probdb.plan.nodes import CANCELLED, Plan
from probdb.planner.target import SQL_ONLY, Target
from probdb.question import CORRECTION_OPTIONS, Question
from probdb.results.result import Result
from probdb.settings import Limits

_BAD_VALUE = duckdb.DataError, duckdb.InvalidInputException


def answer(session: Session, question: Question, target: Target | None = None) -> Result:
    """`target` overrides the planner's choices, so that tests can compare them."""
    target = target or replace(SQL_ONLY if question.pure_sql else Target(), without=question.rules_left_out)
    worlds = worlds_of(question)
    seed = None if (question.is_permuted or worlds) and question.subsamples is None else question.seed
    sampling = sampling_of(question.subsamples, question.fraction, seed)
    limits = Limits.from_environment()
    deadline = time.monotonic() + limits.seconds
    program = checked_program(session, question)
    correcting = None
    if question.options().keys() & CORRECTION_OPTIONS:
        from probdb.answering.permutations import corrected

        correcting = corrected.correcting(session, program, question)

    def run(target: Target, careful: bool) -> Result:
        quick = replace(target, is_kept=session.keeps_matrix, estimated=bool(worlds))
        plan = replace(planned(session, program, quick), careful=careful)
        for span, reason in plan.slow_rules().items() if not careful and target.subtraction else ():
            warn(located(span, f"this rule may take long, as it {reason}. `explain` shows the step."))
        record = provenance(session, question, program, plan) | (asdict(sampling) if sampling else {})
        record |= {"atlas": program.atlas} if program.atlas else {}
        roles = roles_of(session, program)
        intervals = None
        if sampling:
            from probdb.answering.subsamples.intervals import subsampling

            intervals = subsampling(session, program, target, sampling, all_evidence=question.evidence)
        estimating = None
        if worlds:
            from probdb.answering.worlds.intervals import Estimating

            estimating = Estimating(program, plan, worlds)
        sample = estimating.sampler if estimating else None
        with _naming_a_rule(plan), Execution(session, plan, limits, deadline, sample) as execution:
            table = execution.result().rename_columns(plan.columns or ("holds",))
            table = intervals.extend(table, execution) if intervals else table
            if correcting:
                table, added, made = correcting.extend(table, quick, execution)
                roles, record = roles | added, record | made
            if estimating:
                table, roles = estimating.extend(table, roles, execution)
                record |= estimating.record()
        return Result(table, session.snapshot, record, probabilistic=plan.probabilistic, roles=roles)

    careful = False
    while True:
        try:
            return run(target, careful)
        except Error as error:
            if CANCELLED in error.message and target.subtraction:
                target = replace(target, subtraction=False)
            elif error.line or not isinstance(error.__context__, _BAD_VALUE):
                raise
            elif careful:
                raise at_its_rule(error, program, question.file) from None
            else:  # DuckDB may have computed the value for a row that a join or a negation leaves out
                careful = True


@contextmanager
def _naming_a_rule(plan: Plan) -> Iterator[None]:
    """DuckDB and the kernels refuse for time or memory without knowing of rules."""
    try:
        yield
    except LimitError as error:
        if error.line or not plan.heaviest:
            raise
        span, reason = plan.heaviest()
        message = f"{error.message}, most likely for this rule: {reason}"
        raise span.error(message, error.hint, LimitError) from error


def provenance(session: Session, question: Question, program: Program, plan: Plan) -> dict[str, Any]:
    """What a saved or published result records of how it was made."""
    test = described_test(program)
    return {
        "program": question.text,
        "parameters": dict(question.params),
        **question.options(),
        **({"test": test} if test else {}),
        **(
            {"versus": True}
            if any(r.versus for each in program.relations.values() for r in each.rules)
            else {}
        ),
        "tables": tables_read(plan),
        "sources": sources_of(session),
        "probdb": probdb.__version__,
    }


def sources_of(session: Session) -> list[dict[str, str | None]]:
    return [
        {"kind": source.kind, "name": source.name, "file": source.file, "checksum": source.checksum}
        for source in session.snapshot.manifest.sources
    ]
