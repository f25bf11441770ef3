"""Which tests are stratified when the program does not say, on the synthetic demo."""

import numpy as np
import pandas as pd
import pytest

import probdb

COMMON = """
Insula(s) :- PeakReported(x, y, z, s) & RegionVoxel('left_insula', x, y, z)
Pain(s) :- TermAssociation('pain', s)
"""
ON_PAIN = "ans(LRT, Z_SCORE, PROB) :- {} // Pain(s) & SelectedStudy(s)".format
ASKED = "ans(LRT, Z_SCORE, PROB) :- A(s) // Insula(s) & SelectedStudy(s)"
PLACES = {
    "a region": ON_PAIN("Insula(s)"),
    "a region as the condition": "ans(LRT, Z_SCORE, PROB) :- Pain(s) // Insula(s) & SelectedStudy(s)",
    "a negated voxel": ON_PAIN("~VoxelReported(36, 20, 0, s)"),
    "the stored table": ON_PAIN("peaks(study: s, x: x) & x > 50"),
    "coordinates that are passed on": """Side(x, s) :- Peak(x, _, _, s)
        ans(LRT, Z_SCORE, PROB) :- Side(x, s) & x > 50 // Pain(s) & SelectedStudy(s)""",
    "a mean coordinate": """Centre(s, mean(x)) :- Peak(x, y, z, s)
        ans(LRT, Z_SCORE, PROB) :- Centre(s, x) & x > 0 // Pain(s) & SelectedStudy(s)""",
    "the peaks on one side": f"""Left(s, count(x, y, z)) :- Peak(x, y, z, s) & x < 0
        A(s) :- Left(s, n) & n > 5 {ASKED}""",
    "any peak at all": f"A(s) :- Pain(s) & Peak(_, _, _, s) {ASKED}",
    "a choice of its own": """Pick(s) :~: uniform :- studies(study: s, year: y) & y > 2005
        ans(LRT, Z_SCORE, PROB) :- Insula(s) // Pain(s) & Pick(s)""",
    "studies that the corpus lacks": """Listed('new') Listed(s) :- Study(s)  Pick(s) :~: uniform :- Listed(s)
        ans(LRT, Z_SCORE, PROB) :- Insula(s) // Pain(s) & Pick(s)""",
    "a PeakCountBand of its own": "PeakCountBand(1) " + ON_PAIN("Insula(s)"),
}
OTHERS = {
    "terms alone": ON_PAIN("TermAssociation('words', s)"),
    "the number of peaks": f"N(s, count(x, y, z)) :- Peak(x, y, z, s)  A(s) :- N(s, n) & n > 20 {ASKED}",
    "the number of rows": f"N(s, count()) :- peaks(study: s)  A(s) :- N(s, n) & n > 20 {ASKED}",
    "the peaks in the mask": f"""N(s, count()) :- PeakReported(x, y, z, s) & Voxel(x, y, z)
        A(s) :- N(s, n) & n > 20 {ASKED}""",
    "the band": f"A(s) :- PeakCountBand(s, g) & g > 13 {ASKED}",
    "the space of the peaks": ON_PAIN("peaks(study: s, space: 'MNI')"),
    "places in the choice alone": """Pick(s) :~: uniform :- Insula(s)
        ans(LRT, Z_SCORE, PROB) :- TermAssociation('words', s) // Pain(s) & Pick(s)""",
    "a choice of regions": """Pick(r) :~: uniform :- Region(r)
        Has(r, s) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)  N(r, count(s)) :- Has(r, s)
        ans(LRT, Z_SCORE, PROB) :- N(r, n) & mod(n, 2) == 0 // contains(r, 'left') & Pick(r)""",
    "strata = false": f".use(strata = false) {PLACES['a region']}",
    "the paper's test": f".use(dispersion = false) {PLACES['a region']}",
}


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as connection:
        yield connection


def z_score(db, program, **params):
    return db.query(COMMON + program, params).to_pandas().z_score.item()


@pytest.mark.filterwarnings("ignore:.*matches no study")
@pytest.mark.parametrize("case", PLACES)
def test_a_question_about_places_is_stratified(db, case):
    default, banded, plain = (
        z_score(db, setting + PLACES[case]) for setting in ("", ".use(strata = true)", ".use(strata = false)")
    )
    assert default == pytest.approx(banded) and default != pytest.approx(plain)


@pytest.mark.parametrize("case", OTHERS)
def test_other_questions_are_not(db, case):
    row = db.query(COMMON + OTHERS[case]).to_pandas().iloc[0]
    assert row.z_score**2 == pytest.approx(row.lrt)


def test_the_default_strata_are_the_peak_count_bands(db):
    program = PLACES["a region"]
    assert z_score(db, program) == pytest.approx(z_score(db, f".use(strata = 'PeakCountBand') {program}"))
    counts = db.sql("SELECT study, count(DISTINCT (x, y, z)) AS n FROM peaks GROUP BY study").to_pandas()
    bands = db.query("ans(study, band) :- PeakCountBand(study, band)").to_pandas().merge(counts)
    assert list(bands.band) == list(1 + np.floor(np.log(bands.n) / np.log(1.25)))


def test_each_rule_gets_its_own_test(db):
    program = """T('place', LRT, Z_SCORE, PROB) :- Insula(s) // Pain(s) & SelectedStudy(s)
        T('term', LRT, Z_SCORE, PROB) :- TermAssociation('words', s) // Pain(s) & SelectedStudy(s)
        ans(kind, gap) :- T(kind, lrt, z, _) & gap == abs(z * z - lrt)"""
    gaps = db.query(COMMON + program).to_pandas().set_index("kind").gap
    assert gaps["term"] < 1e-9 < gaps["place"]


def test_a_parameter_can_switch_the_strata_off(db):
    program = f".use(strata = $strata) {PLACES['a region']}"
    plain = z_score(db, OTHERS["strata = false"])
    assert z_score(db, program, strata=False) == z_score(db, program, strata="false") == plain


@pytest.mark.parametrize("condition", ["Study(s)", "Even(s)"])
def test_a_condition_without_variance_is_no_evidence_either_way(db, condition):
    program = f"Even(s) :: 0.3 :- Study(s)  ans(PROB) :- Insula(s) // {condition} & SelectedStudy(s)"
    row = db.query(COMMON + program, evidence=True).to_pandas().iloc[0]
    assert (row.z_score, row.p_value, row.log10_jab, row.grade) == (0, 1, 0, "none")


def test_the_bands_follow_a_new_corpus(tmp_path):
    program = """ans(Z_SCORE, PROB) :- Peak(x, _, _, s) & x > 0
        // studies(study: s, subjects: 10) & SelectedStudy(s)"""
    scores = []
    with probdb.connect(tmp_path / "db", create=True) as db:
        for seed in 0, 1:
            rng = np.random.default_rng(seed)
            study = np.arange(40).repeat(rng.integers(1, 4, 40))
            place = dict(zip("xyz", rng.integers(-30, 30, (3, len(study))), strict=True))
            foci = pd.DataFrame({"study": study, "subjects": 10 + study % 2, **place, "space": "MNI"})
            foci.to_csv(tmp_path / "synthetic.csv", index=False)
            db.load_corpus(tmp_path / "synthetic.csv", replace=True)
            scores.append(
                [z_score_alone(db, each + program) for each in ("", ".use(strata = 'PeakCountBand')")]
            )
    np.testing.assert_allclose(*np.transpose(scores))


def z_score_alone(db, program):
    return db.query(program).to_pandas().z_score.item()


def test_the_sql_function_gives_the_same_score(db):
    counts = """
        WITH banded AS (
            SELECT study, peak_count_band(count(DISTINCT (x, y, z))) AS band FROM peaks GROUP BY study
        ), sides AS (
            SELECT band,
                study IN (SELECT study FROM term_weights WHERE term = 'pain' AND weight >= 0.001) AS b,
                study IN (SELECT study FROM reported_peaks JOIN region_voxels USING (x, y, z)
                    WHERE region = 'left_insula') AS a
            FROM banded
        )
        SELECT count_if(a AND b) AS k, count_if(b) AS n, count_if(a) AS m, count(*) AS total
        FROM sides GROUP BY band"""
    z = db.sql(f"SELECT stratified_z(k, n, m, total) AS z FROM ({counts})").to_pandas().z.item()
    assert z == pytest.approx(z_score(db, PLACES["a region"]))
