import random
from collections import defaultdict
from itertools import product

import pytest

from probdb.engine.lineage import counting
from probdb.engine.lineage.stage import run_lineages
from tests.engine.lineage.ground import Program, ValuesRunner, as_dict, grid_reachability, h0, h0_probability

WEIGHTS = (0.0, 1.0, 1e-20, 0.1, 0.25, 0.5, 0.5, 0.7, 0.9, 0.3)
CHOICES = (
    (0.2, 0.3),
    (0.5, 0.5),
    (0.1, 0.2, 0.7),
    (0.5, 1e-20, 0.5),
    (1.0, 1e-20),
    (0.1, 0.1, 0.2, 0.0, 0.3),
)


def random_program(seed):
    rng = random.Random(seed)
    program = Program({("coin", i): rng.choice(WEIGHTS) for i in range(rng.randint(1, 6))})
    for key in range(rng.randint(0, 2)):
        program.choices.update({("pick", key, f"v{i}"): p for i, p in enumerate(rng.choice(CHOICES))})
    lower = [*program.coins, *program.choices, ("coin", 99)]
    for name in ("a", "b", "c"):
        own = [(name, i) for i in range(rng.randint(1, 6))]
        recursive = rng.choice([0, 0.3, 0.5])
        for _ in range(rng.randint(1, 10)):
            body = []
            for _ in range(rng.choice([0, 8, *[1, 2, 2, 2, 3] * 5])):
                atom = rng.choice(lower)
                negated = (f"~{atom[0]}", *atom[1:])
                body.append(
                    rng.choice(own) if rng.random() < recursive else rng.choice([atom, atom, negated])
                )
            program.rules.append((rng.choice(own), *body))
        if rng.random() < 0.1:
            program.coins[own[0]] = 0.4
        lower += own
    return program


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for arguments, sides in expected.items():
        assert found[arguments] == pytest.approx(sides, rel=1e-9, abs=0)


@pytest.fixture
def formulas(monkeypatch):
    """Those that are compiled."""
    monkeypatch.setattr(counting, "CELLS_TO_ELIMINATE", 0)
    seen, compile_diagram = [], counting.compile_diagram
    monkeypatch.setattr(counting, "compile_diagram", lambda f, b: seen.append(f) or compile_diagram(f, b))
    return seen


@pytest.fixture(params=["truth tables", "elimination", "diagrams"])
def method(request, monkeypatch):
    if request.param == "diagrams":
        monkeypatch.setattr(counting, "CELLS_TO_ELIMINATE", 0)
    if request.param != "truth tables":
        monkeypatch.setattr(counting, "FEW_VARIABLES", 0)
        monkeypatch.setattr(counting, "WORLDS_TO_LIST", 0)
    return request.param


def test_random_programs_agree_with_possible_worlds(method):
    for seed in range(120):
        program = random_program(f"{method} {seed}")
        tables = run_lineages([program.lineage("c"), program.lineage("b")], ValuesRunner())
        assert_same(as_dict(tables[0]), program.enumerate("c"))
        assert_same(as_dict(tables[1]), program.enumerate("b"))


def test_reachability_on_a_cyclic_grid(method):
    program = grid_reachability(2, 2)
    assert_same(program.run("reach"), program.enumerate("reach"))


def test_nodes_that_use_one_name_for_two_things_stay_apart():
    programs = [Program({("coin", 1): p}, rules=[(("goal",), ("coin", 1))]) for p in (0.25, 0.5)]
    tables = run_lineages([program.lineage("goal") for program in programs], ValuesRunner())
    assert [as_dict(table) for table in tables] == [{(): (0.25, 0.75)}, {(): (0.5, 0.5)}]


def test_h0_has_its_closed_form(method):
    assert h0(7, 9).run("goal")[0,][0] == pytest.approx(h0_probability(7, 9), rel=1e-12)


@pytest.mark.parametrize("joined", [False, True])
def test_studies_of_one_shape_share_a_circuit(joined, formulas):
    program = Program()
    weights = [0.01 + study / 1000 for study in range(200)]
    for study, p in enumerate(weights):
        one = h0(4, 4, study, p)
        program.coins.update(one.coins)
        program.rules += [*one.rules, (("some",), ("goal", study))]
    expected = [h0_probability(4, 4, p) for p in weights]
    if joined:
        none = 1.0
        for p in expected:
            none *= 1 - p
        assert program.run("some")[()][1] == pytest.approx(none, rel=1e-9)
    else:
        assert [p for p, _ in program.run("goal").values()] == pytest.approx(expected, rel=1e-9)
    assert len(formulas) == 1


def test_both_ends_of_the_scale_survive(method):
    program = h0(5, 5, p=1e-20)
    program.rules.append((("none",), ("~goal", 0)))
    assert program.run("goal")[0,] == pytest.approx((25e-60, 1), rel=1e-9, abs=0)
    assert program.run("none")[()] == pytest.approx((1, 25e-60), rel=1e-9, abs=0)


def test_a_narrow_bayesian_network_needs_no_circuit(monkeypatch):
    monkeypatch.delattr(counting, "compile_diagram")
    rng, program = random.Random(0), Program()
    window, expected = {(False,) * 5: 1.0}, {}  # the distribution of the last five nodes
    for node in range(60):
        back = rng.sample(range(1, 6), 2)
        table = {case: rng.uniform(0.1, 0.9) for case in product([True, False], repeat=2)}
        for index, (case, p) in enumerate(table.items()):
            program.coins["coin", node, index] = p
            parents = [("on" if on else "~on", node - step) for on, step in zip(case, back, strict=True)]
            program.rules.append((("on", node), ("coin", node, index), *parents))
        earlier, window = window, defaultdict(float)
        for state, weight in earlier.items():
            p = table[state[-back[0]], state[-back[1]]]
            window[*state[1:], True] += weight * p
            window[*state[1:], False] += weight * (1 - p)
        p = sum(weight for state, weight in window.items() if state[-1])
        expected[node,] = p, 1 - p
    assert_same(program.run("on"), expected)


def test_a_choice_of_many_tuples():
    count = 3000
    program = Program(
        {("on", s): 0.25 for s in range(count)}, {("pick", 0, s): 1 / count for s in range(count)}
    )
    program.rules += [(("goal",), ("pick", 0, s), ("on", s)) for s in range(count)]
    program.rules += [(("any",), ("pick", 0, s)) for s in range(count)]
    assert program.run("goal")[()] == pytest.approx((0.25, 0.75), rel=1e-9)
    assert program.run("any")[()] == (1, 0)


def test_a_long_cycle_overflows_no_stack():
    count = 3000
    program = Program({("start", 0): 0.5, ("start", 7): 0.5} | {("edge", i): 0.999 for i in range(count)})
    program.rules += [(("at", (i + 1) % count), ("at", i), ("edge", i)) for i in range(count)]
    program.rules += [(("at", 0), ("start", 0)), (("at", 7), ("start", 7)), (("goal",), ("at", count - 1))]
    expected = (1 - 0.5 * (1 - 0.5 * 0.999**7)) * 0.999 ** (count - 8)
    assert program.run("goal")[()][0] == pytest.approx(expected, rel=1e-9)


def test_the_paths_of_a_tree_need_no_circuit(formulas):
    rng = random.Random(0)
    program, depths = Program(rules=[(("at", 0),)]), [0]
    for node in range(1, 2000):
        parent = rng.randrange(max(0, node - 3), node)
        depths.append(depths[parent] + 1)
        program.coins["edge", node] = 0.99
        program.rules.append((("at", node), ("at", parent), ("edge", node)))
    assert [p for p, _ in program.run("at").values()] == pytest.approx(
        [0.99**d for d in depths], rel=1e-9, abs=0
    )
    assert not formulas


def test_a_cycle_that_holds_in_every_world_needs_no_coin():
    program = Program({("coin", 0): 0.3}, rules=[(("at", 0),), (("at", 3), ("at", 2), ("coin", 0))])
    program.rules += [(("at", to), ("at", start)) for start, to in [(0, 1), (1, 2), (2, 0), (3, 0)]]
    assert_same(program.run("at"), program.enumerate("at"))


def test_goals_in_a_long_row_are_counted_one_by_one():
    """Each shares a coin with the next, and needs little of the whole."""
    program = Program({("coin", i): 0.5 for i in range(42)})
    for i in range(40):
        program.rules += [(("goal", i), ("coin", i), ("coin", i + 1)), (("goal", i), ("coin", i + 2))]
    assert list(program.run("goal").values()) == [(0.625, 0.375)] * 40


def test_a_dense_graph_with_a_simple_formula():
    """It only says that some atom holds on each side."""
    size, p = 105, 0.01
    program = Program({(side, i): p for side in "lr" for i in range(size)})
    program.rules += [(("goal",), ("l", i), ("r", j)) for i, j in product(range(size), repeat=2)]
    assert program.run("goal")[()][0] == pytest.approx((1 - (1 - p) ** size) ** 2, rel=1e-9)
