"""A side that can never hold gives no rows, however that comes to light."""

import pytest

import probdb

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")

RULES = """Never(s) :- Never(s)
    Nothing(s) :- Study(s) & ~Study(s)
    Nobody(s) :~: uniform :- Nothing(s)
    Unstarted(s) :~: uniform :- Never(s)
    Kind('a', s) :- Study(s)
"""
TOPIC, PEAK = "TopicAssociation(t, s)", "VoxelReported(x, y, z, s)"
PROGRAMS = [
    f"ans(x, y, z, PROB{{}}) :- TopicAssociation('pain', s) // {PEAK} & ~{PEAK} & SelectedStudy(s)",
    f"ans(x, y, z, PROB{{}}) :- {PEAK} & ~{PEAK} // TopicAssociation('pain', s) & SelectedStudy(s)",
    *(
        f"ans(t, PROB{{}}) :- {TOPIC} // {condition}"
        for condition in (
            "SelectedStudy(s) & ~SelectedStudy(s)",
            "1 == 2 & SelectedStudy(s)",
            "Never(s) & SelectedStudy(s)",
            "Nothing(s) & SelectedStudy(s)",
            "Kind('b', s) & SelectedStudy(s)",
            "Nobody(s)",
            "Unstarted(s)",
        )
    ),
    f"ans(t, PROB{{}}) :- {TOPIC} & Never(s) // Peak(_, _, _, s) & SelectedStudy(s)",
    f"ans(t, PROB{{}}) :- {TOPIC} & Nothing(s) // Peak(_, _, _, s) & SelectedStudy(s)",
    f"T(k, PROB, Z_SCORE) :- {TOPIC} // Kind(k, s) & k == 'a' & SelectedStudy(s)  ans(p) :- T('b', p, _)",
]


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as db:
        yield db


@pytest.mark.parametrize("program", PROGRAMS)
def test_there_are_no_rows(db, program):
    for settings, columns in [("", ", Z_SCORE"), (".use(strata = true)", ", Q_VALUE, GRADE"), ("", "")]:
        text = f"{settings} {RULES} {program.format(columns)}"
        assert len(db.query(text)) == 0
        assert db.explain(text)


@pytest.mark.parametrize("program", PROGRAMS[:3])
def test_nor_as_sql(db, program):
    assert len(db.sql(db.explain(program.format(""), evidence=True, sql=True))) == 0


def test_sides_that_exclude_each_other_are_tested(db):
    about = "AboutTopic('pain', s)"
    text = f"ans(PROB_WITH_ZEROS, COUNT_BOTH, Z_SCORE) :- {about} // ~{about} & SelectedStudy(s)"
    [(probability, both, z_score)] = db.query(text).to_pandas().values
    assert probability == both == 0 and z_score < -5
