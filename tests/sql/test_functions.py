import functools
import math
from pathlib import Path

import duckdb
import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from probdb.sql.functions import FUNCTIONS, called_in, catalog_script, create_functions
from tests.sql import reference

CASES = reference.cases(count=25)
SCALARS = [name for name, function in FUNCTIONS.items() if function.kind == "scalar" and name[0] != "_"]
INF = "'inf'::DOUBLE"


@pytest.fixture(scope="module", params=["catalog", "engine"])
def connection(request):
    with duckdb.connect(config={"threads": 1}) as connection:
        create_functions(connection, None if request.param == "catalog" else FUNCTIONS)
        yield connection


def value(connection, expression):
    return connection.execute(f"SELECT {expression}").fetchone()[0]


@functools.cache
def expected(name):
    definition, *columns = CASES[name]
    with mp.workdps(60):
        return [float(definition(*(mp.mpf(float(x)) for x in row))) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_mpmath(connection, name):
    columns = [column.tolist() for column in CASES[name][1:]]
    unnested = ", ".join(f"unnest(?::DOUBLE[]) AS {parameter}" for parameter in FUNCTIONS[name].parameters)
    rows = connection.execute(f"SELECT {FUNCTIONS[name].signature} FROM (SELECT {unnested})", columns)
    passes_through_zero = name in ("log10_bfb", "log10_jab10")
    np.testing.assert_allclose(
        np.ravel(rows.fetchall()), expected(name), rtol=1e-9, atol=1e-14 if passes_through_zero else 1e-305
    )


def test_every_numeric_function_has_a_reference():
    assert set(SCALARS) - set(CASES) == {"evidence_grade", "peak_count_band"}


@pytest.mark.parametrize(
    ("call", "published"),
    [
        ("jab10(.01, 50)", 3.65),
        ("jab01(.01, 10000)", 3.63),
        ("jab10(.005, 8)", 11.11),
        ("jab10(.005, 80)", 5.47),
        ("jab10(.005, 10)", 10.96),
        ("1 / jab01_bic(.005, 10)", 16.26),
        ("round(jab01(.05, 100), 1)", 1.5),
        ("jab01_rule(.05, 100)", 1.5),
    ],
)
def test_values_of_the_jab_paper(connection, call, published):
    assert value(connection, call) == pytest.approx(published, abs=0.005)


def test_published_t_tests(connection, shared):
    ratios = connection.execute(
        """SELECT jab01_t(t, n1, n2) / jab01_from_lrt, jab01_rule(p, n_eff) / tests.jab01_rule
        FROM read_csv(?) tests""",
        [str(shared / "data" / "evidence" / "published_t_tests.csv")],
    ).fetchall()
    np.testing.assert_allclose(ratios, np.ones((704, 2)), rtol=1e-7)


EXACT = {
    0: f"""log1p(0); expm1(0); chi2_p({INF}); chi2_log10_p(0); p_to_chi2(1); log10_p_to_chi2(0);
        p_to_z(0.5); z_to_p({INF}); surprise(1); log10_bfb(0); posterior_bound(0); jab01(0, 2);
        jab01_min(0); jab01_rule(0, 9); lrt(0, 0, 0, 0); lrt(0, 0, 5, 9); lrt(5, 9, 5, 9);
        lrt(2, 4, 5, 10); lrt(5, 9 + 1e-13, 5, 9); log10_jab10({INF}, 1); jab01_prior({INF}, 1, 1);
        prob_or(0); prob_and(0); score_z(1, 0, 0); stratified_z(1, 1, 1, 1); stratified_z(0, 0, 0, 0)""",
    1: f"""-expm1(-{INF}); chi2_p(0); z_to_p(-{INF}); 2 * z_to_p(0); bfb(1); bfb(0.37);
        bfb_ale(0.74); jab01(0, 1); posterior_bound({INF}); jab01_max(1); jab01_min(1); prob_or(1);
        prob_and(1); euclidean(1, 2, 3, 1, 2, 4)""",
    math.inf: f"""-log1p(-1); log1p({INF}); expm1({INF}); -chi2_log10_p({INF}); p_to_chi2(0);
        p_to_z(0); -p_to_z(1); log10_p_to_chi2(-{INF}); surprise(0); bfb(0); bfb_ale(0);
        log10_bfb(-{INF}); jab10(0, 2)""",
}


@pytest.mark.parametrize("exact", EXACT)
def test_ends_of_the_domains_are_exact(connection, exact):
    results = {call.strip(): value(connection, call) for call in EXACT[exact].split(";")}
    assert {call: result for call, result in results.items() if repr(result) != repr(float(exact))} == {}


def test_log10_forms_stay_finite(connection):
    assert value(connection, "log10_bfb(chi2_log10_p(1e308))") == pytest.approx(1e308 / 2 / math.log(10))
    assert value(connection, "log10_p_to_chi2(chi2_log10_p(1e100))") == pytest.approx(1e100)


def test_lrt_of_cells_that_rounding_took_below_zero(connection):
    clean = value(connection, "lrt(4, 4, 10, 100)")
    assert value(connection, "lrt(4 + 1e-13, 4, 10, 100)") == pytest.approx(clean, rel=1e-9)
    assert value(connection, "lrt(1e-200, 1e-200, 1e-200, 100)") == pytest.approx(9.322e-198, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    "call",
    f"""score_z(1, -1, 0); stratified_z(5, 4, 10, 100); peak_count_band(-1);
    prob_or(1.1); prob_or(-0.1); prob_and(2); lrt(5, 4, 10, 100); lrt(-1, 4, 10, 100);
    lrt(0, 60, 60, 100); lrt(1, 2, 3, {INF}); lrt(0, 0, 0, -1); chi2_p(-1); chi2_log10_p(-1);
    p_to_chi2(-1); log10_p_to_chi2(1); p_to_z(2); surprise(2); bfb(-0.1); bfb_ale(1.5);
    log10_bfb(0.1); posterior_bound(-1); jab01(2, 5); jab01(0.1, 0.5); jab10(0.1, {INF});
    jab10(-1, 5); log10_jab10(-1, 5); log10_jab10(1, 0); jab01_bic(0.1, 0); jab01_bic(2, 5);
    jab01_rule(2, 5); jab01_rule(0.1, 0); jab01_prior(1, 0, 1); jab01_prior(-1, 1, 1);
    jab01_prior(1, 1, -1); jab01_t(2, 1, 0); jab01_t(2, 1, 1); jab01_t(2, 9, -1);
    jab01_proportions(5, 4, 1, 4); jab01_max(0); jab01_difference(0, 0, 1, 4); jab01_min(2)""".replace(
        "\n    ", " "
    ).split("; "),
)
def test_domain_errors_name_the_function(connection, call):
    with pytest.raises(duckdb.InvalidInputException, match=rf" {call.partition('(')[0]}: .*, but got "):
        value(connection, call)


@pytest.mark.parametrize("name", SCALARS)
def test_null_and_nan_pass_through(connection, name):
    valid = [column[0] for column in CASES[name][1:]] if name in CASES else [1]
    rows = [
        ", ".join(missing if i == place else f"{x:.17e}" for i, x in enumerate(valid))
        for place in range(len(valid))
        for missing in ("NULL", "'nan'::DOUBLE")
    ]
    function = FUNCTIONS[name]
    source = f"(VALUES ({'), ('.join(rows)})) given({', '.join(function.parameters)})"
    results = [
        str(result)
        for (result,) in connection.execute(f"SELECT {function.signature} FROM {source}").fetchall()
    ]
    assert results == ["None", "nan" if name in CASES else "None"] * len(valid)
    assert value(connection, f"typeof({function.signature}) FROM {source}") == function.result_type


def test_grades(connection):
    words = {0: "none", 0.469: "none", 0.47: "moderate", 1: "strong", 1.47: "very strong", 2: "decisive"}
    for log10_bf, word in words.items():
        assert value(connection, f"evidence_grade({log10_bf})") == word
        assert value(connection, f"evidence_grade(-{log10_bf})") == word + " for null" * (word != "none")


def test_peak_count_bands(connection):
    bands = {0: 0, 1: 1, 2: 4, 9: 10, 10: 11, 11: 11, 12: 12, 1000: 31}
    assert {peaks: value(connection, f"peak_count_band({peaks})") for peaks in bands} == bands


def test_aggregates_by_group(connection):
    rows = connection.execute(
        """SELECT prob_or(p), prob_and(p)
        FROM (VALUES (1, 1e-20), (1, 1e-20), (2, 0.5), (2, 1), (3, 0), (4, 0.5), (4, 0.25), (4, NULL)) v(g, p)
        GROUP BY g ORDER BY g"""
    ).fetchall()
    assert rows[:3] == [(2e-20, 1e-20 * 1e-20), (1, 0.5), (0, 0)]
    assert rows[3] == pytest.approx((0.625, 0.125), rel=1e-15)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT jab01(min(p), count(*)) FROM v HAVING lrt(1, count(*), 3, 10) > 0",
        "SELECT jab01((SELECT min(p) FROM v), (SELECT count(*) FROM v))",
        "SELECT (SELECT min(jab01(v.p, u.n)) FROM v u) FROM v ORDER BY bfb(p) DESC LIMIT 1",
        "SELECT jab01(min(p) OVER (), n) FROM v",
        "SELECT jab01(_n, _w) FROM (SELECT min(p) AS _n, 2 AS _w, 7 AS _p FROM v)",
        "SELECT jab01(n := 2, p := 0.01)",
    ],
)
def test_functions_work_wherever_an_expression_does(connection, query):
    result = connection.execute(f"WITH v(p, n) AS (VALUES (0.01, 2), (0.2, 2)) {query}").fetchone()[0]
    assert result == pytest.approx(math.sqrt(2) * math.exp(-stats.chi2.isf(0.01, 1) / 4), rel=1e-9)


def test_nesting_evaluates_each_argument_once(connection):
    connection.execute("CREATE OR REPLACE SEQUENCE evaluations")
    call = "lrt(nextval('evaluations'), 40, 100, 1000)"
    for _ in range(6):
        call = f"p_to_chi2(chi2_p({call}))"
    assert value(connection, call) == pytest.approx(float(reference.lrt(*map(mp.mpf, (1, 40, 100, 1000)))))
    assert value(connection, "currval('evaluations')") == 1


def test_fdr_leaves_null_and_nan_out_of_the_family(connection):
    p = np.random.default_rng(1).beta(0.3, 1, 300).round(2)
    connection.execute(
        """CREATE OR REPLACE TABLE "it's" AS
        SELECT unnest(range(302)) AS id, unnest(? || ['nan'::DOUBLE, NULL]) AS "p ""x\"\"", 7 AS q_value""",
        [p.tolist()],
    )
    result = connection.execute("""FROM fdr('"it''s"', 'p "x"') ORDER BY id""")
    assert [column[0] for column in result.description] == ["id", 'p "x"', "q_value"]
    *q, not_a_number, null = (row[2] for row in result.fetchall())
    np.testing.assert_allclose(q, stats.false_discovery_control(p), rtol=1e-12)
    assert math.isnan(not_a_number) and null is None


def test_fdr_takes_bare_names_and_refuses_other_numbers(connection):
    connection.execute("CREATE OR REPLACE VIEW tests AS FROM (VALUES (0.01, 1), (0.04, 2)) v(p, z)")
    assert connection.execute("SELECT q_value FROM fdr(tests, p) ORDER BY p").fetchall() == [(0.02,), (0.04,)]
    with pytest.raises(duckdb.InvalidInputException, match="fdr: p must be between 0 and 1"):
        connection.execute("FROM fdr(tests, z)").fetchall()


def test_the_catalog_describes_every_function_and_avoids_what_old_clients_lack():
    with duckdb.connect() as connection:
        create_functions(connection)
        create_functions(connection)
        described = connection.execute(
            "SELECT function_name, comment FROM duckdb_functions() WHERE NOT internal"
        )
        assert dict(described.fetchall()) == {
            name: function.description for name, function in FUNCTIONS.items()
        }
    assert "invoke(" not in catalog_script()


def test_only_what_a_query_needs_is_created():
    query = "SELECT BFB_ALE (0.1), abs(1)"
    with duckdb.connect() as connection:
        create_functions(connection, called_in(query))
        assert connection.execute(query).fetchone()[0] == pytest.approx(2.456023487)
        with pytest.raises(duckdb.CatalogException):
            connection.execute("SELECT chi2_p(1)")


def test_the_manual_lists_every_public_function():
    manual = (Path(__file__).parents[2] / "docs" / "evidence.md").read_text(encoding="utf-8")
    assert [name for name, entry in FUNCTIONS.items() if entry.public and entry.signature not in manual] == []
