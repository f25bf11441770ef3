"""What the checked program holds."""

import numpy as np
import pytest

from probdb.language import Sources, Untyped, check_program
from probdb.logic.formulas import FALSE
from probdb.logic.program import EVIDENCE, Kind
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Param
from tests.language.checking import SCHEMA, check, result, schema, show, table
from tests.language.fuzz import is_accepted

FACTS = "A(1) B(1, 2) T(1, 'a') "
EVIDENT = "ans(x, PROB, LRT) :- Voxel(x, _, _) & Peak(x, _, _, s) // Study(s) & SelectedStudy(s)"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("ans(x) :- B(x, _) & ~B(..., x)", "exists(_#1; B(x, _#1)) & ~[exists(_#2; B(_#2, x))]"),
        ("ans(x) :- A(x) & exists(x; B(x, x))", "A(x) & exists(x#1; B(x#1, x#1))"),
        ("ans(x) :- B(x, y) | T(x, y) | A(x)", "(exists(y; B(x, y)) | exists(y#1; T(x, y#1)) | A(x))"),
        ("ans(x) :- A(y) & (B(x, y) | A(x))", "A(y) & (B(x, y) | A(x))"),
        ("ans(x) :- exists(y; B(x, y) | A(x))", "(exists(y#1; B(x, y#1)) | A(x))"),
        ("ans(count()) :- B(x, y) | A(x)", "(exists(y; B(x, y)) | A(x))"),
        ("ans(sum(x)) :- B(x, _) & (A(_) | A(x))", "B(x, _#1) & (exists(_#2; A(_#2)) | A(x))"),
        ("ans(x) :- visits(n: x)", "visits(ANY, x, ANY, ANY)"),
        ("ans(x) :- visits(x, cost: 2)", "visits(x, ANY, 2.0, ANY)"),
        ("ans(count(x), max(x)) :- visits(n: x)", "visits(ANY, x, ANY, ANY)"),
        ("ans(sum(x)) :- visits(n: x)", "visits(_#1, x, _#2, _#3)"),
        ("ans(v) :- Peak(s: v, z: -1)", "exists(_#1, _#2; Peak(_#1, _#2, -1.0, v))"),
        ("ans(v) :- Peak(s: v, z:-1)", "exists(_#1, _#2; Peak(_#1, _#2, -1.0, v))"),
        ("ans(x) :- A(x) & B(x + 1, x)", "A(x) & B(+(x, 1), x)"),
        ("ans(x) :- A(x) & ~A(x)", "false"),
        ("contains(1, 2) ans(x) :- contains(x, x)", "contains(x, x)"),
        ("ans(x) :- T(x, t) & contains(t, 'a')", "T(x, t) & contains(t, 'a')"),
        ("ans(y) :- A(x) & y == round(x / 3, 2)", "A(x) & y == round(/(x, 3.0), cast(2))"),
        ("ans(y) :- A(x) & y == bfb(x)", "A(x) & y == bfb(cast(x))"),
    ],
)
def test_scopes_and_arguments(rule, expected):
    assert show(result(FACTS + rule).rules[0].body) == expected


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("ans(1) ans(2.5)", (REAL,)),
        ("R(0.5) ans(x, y) :- A(x) & R(x) & A(y) & ~R(y)", (REAL, INT)),
        ("ans(x, y) :- A(x) & x == 1.0 & y == x * 2", (INT, INT)),
        ("ans(x) :- A(x) | x == 0.5", (REAL,)),
        ("ans(z) :- z == y + 1 & y == x / 2 & A(x)", (REAL,)),
        ("ans(0, 5) ans(i + 1, v / 2) :- ans(i, v) & i < 4", (INT, REAL)),
        ("ans(w, n, c, d, year(d)) :- visits(w, n, c, d)", (TEXT, INT, REAL, "DATE", INT)),
        ("ans(count(t), sum(x), avg(x), min(t), median(x)) :- T(x, t)", (INT, INT, REAL, TEXT, REAL)),
        (
            "ans(isnan(x), evidence_grade(x), ascii(t), split_part(t, '_', x)) :- T(x, t)",
            (BOOL, TEXT, INT, TEXT),
        ),
        ("ans(regexp_replace(t, 'a', 'b', 'g'), strftime(d, '%Y')) :- visits(t, day: d)", (TEXT, TEXT)),
    ],
)
def test_types(text, types):
    assert result(FACTS + text).types == types


def test_known_signatures_agree_with_duckdb():
    from probdb.engine.schema import COMMON_SIGNATURES, bound_signature

    for name, overloads in COMMON_SIGNATURES.items():
        for types, gives in overloads.items():
            assert bound_signature(name, types, (None,) * len(types)).gives == gives, name


def test_familiar_functions_are_pure_ones_of_duckdb():
    from probdb.engine.schema import FAMILIAR_FUNCTIONS, builtin_functions

    assert set(FAMILIAR_FUNCTIONS) - builtin_functions() == set()


IMPURE = """random uuid now current_date getenv current_setting getvariable error nextval assert_true sleep_ms
pg_sleep ago stddev geomean read_csv query fdr unnest generate_subscripts get_block_size
json_serialize_plan"""


@pytest.mark.parametrize("name", IMPURE.split())
def test_only_pure_scalar_functions_exist(name):
    assert not SCHEMA.has_function(name)


def test_a_relation_that_nothing_starts_is_empty():
    relation = result("P(x) :- P(x) ans('a') ans(x) :- P(x) & starts_with(x, 'a')")
    assert relation.rules[0].body is FALSE and relation.rules[0].head[0].type == TEXT


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("ans(v, V, v, v_2) :- B(v, V) & A(v_2)", ("v", "V_3", "v_4", "v_2")),
        ("ans(prob, PROB) :- A(prob)", ("prob_2", "prob")),
        ("ans(Prob) :: 0.5 :- A(Prob)", ("Prob_2",)),
        ("ans(1, count(), sum(x), max(x + 1)) :- A(x)", ("column_1", "count", "sum_x", "max")),
        ("ans(1, 2) ans(1, y) :- A(y) ans(x, z) :- B(x, z)", ("x", "y")),
    ],
)
def test_column_names(text, columns):
    assert result(FACTS + text).columns == columns


def test_only_what_is_needed_is_kept_in_order():
    program = check("ans(s) :- R(s) R(s) :- SelectedStudy(s) Other(t) :- Topic(t) R(s) :- R(s)")
    assert list(program.relations) == ["Study", "SelectedStudy", "R", "ans"]
    assert [relation.probabilistic for relation in program.relations.values()] == [False, True, True, True]
    assert [relation.cycle for relation in program.relations.values()] == [(), (), ("R",), ()]


def test_facts_and_choices():
    relation = result(
        "0.25 :~: ans('k'; 1) ans($k; 2.5) :~: $w ans('k'; 1 + 2) :~: 0.1", params={"k": "j", "w": 1}
    )
    assert list(relation.facts) == [(("k", 1.0), 0.25), (("j", 2.5), 1.0)]
    assert relation.choice_keys == 1 and [rule.kind for rule in relation.rules] == [Kind.CHOICE]
    assert result("ans(1) :~: uniform").rules[0].weight is None


def test_tables_with_weights_and_tables_as_results():
    relations = check("ans(i) :- Belief(size: 1, item: i) & Draw(i)").relations
    assert relations["Belief"].columns == ("item", "size") and relations["Belief"].rules[0].kind is Kind.COIN
    assert relations["Draw"].choice_keys == 0 and relations["Draw"].rules[0].weight.label == "w"
    assert result("", relation="visits").columns == ("who", "n", "cost", "day")


def test_a_program_or_a_table_replaces_the_prelude_but_not_its_tables():
    assert check("Study('a') ans(s) :- SelectedStudy(s)").relations["Study"].rules == ()
    region = check("regions(r) :- Region(r) ans(r) :- regions(r)").relations["Region"]
    assert show(region.rules[0].body) == "regions('aal', r, ANY)"
    narrowed = check_program(
        "", schema(tables={"Study": table("Study", id="BIGINT")}), relation="SelectedStudy"
    )
    assert narrowed.relations["SelectedStudy"].types == (INT,)


def test_sources():
    several = schema(Sources(("a", "b"), (("a", "n7"), ("b", "n7"), ("b", "n17")), ("x", "y")))

    def picked(text, **options):
        relation = check_program(text, several, relation="NetworkRegion", **options).relations[
            "NetworkRegion"
        ]
        return show(relation.rules[0].body)

    assert picked(".use(networks = 'n17')") == "network_regions('b', 'n17', n, r)"
    assert picked(".use(atlas = $a)", params={"a": Untyped("a")}) == "network_regions('a', 'n7', n, r)"
    assert (
        list(check_program("NetworkRegion('n', 'r')", several, relation="Network").relations)[-1] == "Network"
    )


def test_radius():
    def bound(text, **options):
        return show(result(text, relation="VoxelReported", **options).rules[0].body).rpartition(" ")[2]

    assert bound("") == "10.0)"
    assert bound(".use(radius = $r)", params={"r": Untyped("6")}) == "6.0)"
    assert bound(".use(radius = $r)", open_parameters=True) == "$r)"


def test_evidence_appends_what_the_head_lacks():
    assert result(EVIDENT, evidence=True).columns == (
        "x",
        "prob",
        "lrt",
        *(n for n in EVIDENCE if n != "lrt"),
    )
    program = check(".use(strata = 'PeakCountBand', dispersion = false)" + EVIDENT)
    assert program.strata in program.relations and not program.dispersion
    assert check(".use(strata = 'PeakCountBand') ans(1)").strata is None
    assert result(EVIDENT.replace("PROB, LRT", "PROB_WITH_ZEROS")).rules[0].with_zeros


@pytest.mark.parametrize(
    ("text", "given", "value"),
    [
        ("ans($p)", Untyped("12"), 12),
        ("ans($p)", Untyped("1e3"), 1000.0),
        ("ans($p)", Untyped("nan"), "nan"),
        ("ans($p) Joined(s) :- ans(s) & Study(s)", Untyped("012"), "012"),
        ("ans($p) Joined(s) :- ans(t) & Study(s) & starts_with(s, t)", Untyped("12"), "12"),
        ("ans($p) ans('a')", Untyped("true"), "true"),
        ("ans($p) ans(false)", Untyped("True"), True),
        ("ans($p) ans(0.5)", 2, 2.0),
        ("ans($p)", np.int32(2), 2),
        ("ans($p)", np.float32(0.5), 0.5),
        ("ans($p)", np.True_, True),
        ("ans($p)", np.str_("a') B('"), "a') B('"),
    ],
)
def test_a_parameter_takes_the_type_that_is_needed(text, given, value):
    (found,) = result(text, params={"p": given}).facts[-1][0]
    assert found == value and type(found) is type(value)


def test_open_parameters():
    text = "C($t) ans(round(w, $d)) :- C(t) & TopicLoading(t, s, w) & w > $least & w < $most  Other($unused)"
    program = check(text, params={"most": 1}, open_parameters=True)
    assert set(program.parameters) == {Param("t", TEXT), Param("d", INT), Param("least", REAL)}


def test_fuzzing_finds_only_our_errors():
    accepted = sum(map(is_accepted, range(1500)))
    assert 200 < accepted < 1300
