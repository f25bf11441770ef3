"""A long list of facts is read by columns, and must mean what its facts mean one by one."""

from random import Random

import pytest

import probdb
from probdb.language.parsing import lexer
from tests.language.checking import check

COLUMNS = [
    ["1", "-7", "0042"],
    ["1", "0.5", "-2e3"],
    ["'a'", "'it''s (a), b'", '"say ""x"""', "''"],
    ["true", "false"],
]
STRAYS = ["x", "inf", "'a'", "2", "0.5", "true", "1e999", str(2**63), str(2**63 - 1), "1, 2", "$p", "_"]
FORMS = ["{head}", "{head}.", "{p} :: {head}", "{head} :: {p}.", "{head} :~: {p}", "{head} :: {p} * 0.5"]


def program(seed):
    rng = Random(seed)
    relations = {
        name: (rng.choices(COLUMNS, k=rng.randint(1, 3)), rng.choice(FORMS)) for name in ("ans", "B")
    }
    lines = []
    for _ in range(40):
        name = rng.choice(list(relations))
        columns, form = relations[name]
        args = [rng.choice(STRAYS if rng.random() < 0.005 else column) for column in columns]
        p = rng.choice(["0", "1", "0.25", "1e-3"]) if rng.random() > 0.005 else "1.5"
        form = form if rng.random() > 0.005 else rng.choice(FORMS)
        lines.append(form.format(head=f"{name}({', '.join(args)})", p=p))
    return rng.choice(["\n", " ", " % note\r\n"]).join(lines)


def meaning(text):
    try:
        relation = check(text).relations["ans"]
    except probdb.Error as error:
        return error.message, error.line, error.column
    return relation.types, relation.rules, sorted(map(repr, relation.facts))


def test_columns_give_the_same_facts_and_errors(monkeypatch):
    texts = [program(seed) for seed in range(300)]
    one_by_one = list(map(meaning, texts))
    monkeypatch.setattr(lexer, "LONG_LIST", 5)
    assert [meaning(f"{text}\n") for text in texts] == one_by_one  # a new text, as short ones are remembered
    assert 50 < sum(isinstance(first, str) for first, *_ in one_by_one) < 200


def test_a_whole_zero_among_reals_has_no_sign():
    facts = " ".join(f"ans({n}, {('-0', '-00', '-0.0', '0.5')[n % 4]})" for n in range(400))
    values = dict(values for values, _ in check(facts).relations["ans"].facts)
    assert [repr(values[n]) for n in range(200, 204)] == ["0.0", "0.0", "-0.0", "0.5"]


def test_a_long_list_is_answered():
    facts = "\n".join(f"About({study}, 't{study % 2}') :: 0.01" for study in range(400))
    with probdb.connect() as db:
        rows = db.query(f"{facts}\nans(t, PROB) :- About(_, t)").head().to_pydict()
    assert rows == {"t": ["t0", "t1"], "prob": pytest.approx([1 - 0.99**200] * 2)}
