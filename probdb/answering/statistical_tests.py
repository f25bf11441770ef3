"""Which statistical test a program's evidence comes from, in words."""

from probdb.logic.program import DEFAULT_STRATA, EVIDENCE, Program, Rule
from probdb.logic.terms import Measure


def described_test(program: Program) -> str | None:
    """None if no rule has evidence. Rules with different tests are named with theirs."""
    rules: dict[str, list[str]] = {}
    for relation in program.relations.values():
        for rule in relation.rules:
            if any(isinstance(term, Measure) and term.name in EVIDENCE for term in rule.head):
                rules.setdefault(_in_words(program, rule), []).append(
                    f"{relation.name} (line {rule.span.line})"
                )
    if len(rules) < 2:
        return next(iter(rules), None)
    return "; ".join(f"{test} for {', '.join(names)}" for test, names in rules.items())


def _in_words(program: Program, rule: Rule) -> str:
    score = "score test of two conditions," if rule.versus else "score test"
    if rule.stratified:
        strata = "peak count" if program.strata == DEFAULT_STRATA else program.strata
        return f"{score} stratified by {strata} and corrected for skewness"
    if rule.versus:
        return f"{score} corrected for skewness, without strata"
    if program.dispersion:
        return "likelihood-ratio test corrected for dispersion, without strata"
    return "likelihood-ratio test of the NeuroLang paper, without strata or dispersion"
