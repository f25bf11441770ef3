import duckdb
import pytest

import probdb
from probdb.engine.probes import probe_warnings
from probdb.engine.schema import DatabaseSchema
from probdb.errors import Error
from probdb.language import check_program
from probdb.loading.demo import build_demo
from tests.language.checking import check

RULES = "About(s) :- TopicAssociation('a', s)  Drawn(s) :- SelectedStudy(s) & About(s)\n"


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("ans(PROB) :- About(s)", ["s is a study"]),
        ("ans(PROB) :- About(_) // SelectedStudy(s)", ["_ is a study"]),
        ("ans(PROB) :- About(t) // About(s) & SelectedStudy(s)", ["t is a study"]),
        ("ans(PROB) :- About(s) // studies(s, year: 2000) | About(s) & SelectedStudy(s)", ["s is a study"]),
        ("ans(PROB) :- Drawn(s) // About(s)", ["s is a study", "choice SelectedStudy stands left"]),
        ("ans(s, PROB) :- About(s)", []),
        ("ans(PROB) :- About(s) // Drawn(s)", []),
        ("ans(PROB) :- About(t) // SelectedStudy(s) & t == s & Study(t)", []),
        ("ans(PROB) :- About(s) & s == 'x'", []),
        ("ans(PROB) :- exists(s; About(s) | Study(s))", []),
        ("ans(PROB) :- About(s) // (Study(s) | About(s)) & SelectedStudy(s)", []),
        ("ans(PROB) :- About(s) // SelectedStudy(s) & Study(s) | Drawn(s)", []),
        ("ans(t) :- TopicAssociation(t, s)", []),
    ],
)
def test_misused_choices(rule, says):
    warnings = check(RULES + rule).warnings
    assert len(warnings) == len(says)
    assert all(
        text.startswith("line 2: ") and part in text for text, part in zip(warnings, says, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("Study(s) :- Study(s) & s != 'a'  ans(s) :- SelectedStudy(s)", "Read studies(study: s)"),
        ("visits(n) :- visits(n) & n > 1  ans(n) :- visits(n)", "another name"),
        ("A(3) ans(y) :- A(x) & y == x % 2", "mod(x, 2)"),
        ("ans(t, PROB) :- TopicAssociation(s, t) & SelectedStudy(s)", "both a topic and a study"),
        ("In(x, s) :- Peak(x, y, z, s) & Voxel(x, y, z)  ans(x) :- In(x, _)", "Use PeakReported"),
        ("ans(s) :- PeakReported(x, y, z, s) & Voxel(x, y, z)", None),
        ("ans(s) :- Peak(x, y, z, s) & Peak(x, y, z, o) & o != s & Peak(1, 2, 3.5, o)", None),
        (".use(radius = 6) ans(s) :- Peak(_, _, _, s)", "radius changes nothing"),
        (
            ".use(radius = 6) VoxelReported(0, 0, 0, 'a') ans(s) :- VoxelReported(_, _, _, s)",
            "radius changes",
        ),
        (".use(strata = 'PeakCountBand') ans(PROB) :- SelectedStudy(s)", "strata changes nothing"),
        (".use(dispersion = false) ans(PROB) :- SelectedStudy(s)", "dispersion changes nothing"),
        (".use(topic_threshold = 0.1) ans(s) :- TopicLoading(_, s, _)", "topic_threshold changes nothing"),
        ("ans(s, PROB) :- Study(s) & ~TopicAssociation('a', s)", "use AboutTopic"),
        ("On(s) :- TopicAssociation('a', s)  ans(s) :- Study(s) & ~On(s)", "~On keeps nearly every study"),
        ("On(s, PROB) :- TopicAssociation('a', s)  ans(s) :- Study(s) & ~On(s, _)", None),
        (
            "TopicAssociation('a', 's') :: 0.5  ans() :- ~TopicAssociation('a', 's')",
            None,
        ),
        ("ans(s, PROB) :- Study(s) & ~exists(t; TopicAssociation(t, s) & t != 'a')", None),
        ("Study('a') Study(s) :- Study(s)  ans(s) :- Study(s)", None),
        ("A(3) % 2\nans(y) :- A(x) & y == x % 2 ways to say it\nB('x % 2)')", None),
    ],
)
def test_habits_from_other_languages(text, says):
    assert [says in warning for warning in check(text).warnings] == ([True] if says else [])


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("A(1) ans(x % 2) :- A(x)", "mod(x, 2)"),
        ("A(1) ans(x) :- A(x) & x % 2 == 0", "mod(x, 2)"),
        ("ans(s) :- Study(s) & not Peak(_, _, s)", "Write ~"),
        ("ans(s) :- Study(s) & NOT\n exists(t; AboutTopic(t, s))", "Write ~"),
        ("ans(s) :- Study(s) & not(AboutTopic('a', s))", "Write ~"),
        ("ans(s) :- Study(s) & not (s == 'a')", "Write ~"),
        ("ans(s) :- Study(s) & s not in ('a', 'b')", "Write ~"),
        ("ans(s) :- Study(s) & ~TermAssociation(pain, s)", "write 'pain'"),
    ],
)
def test_such_a_habit_is_named_in_an_error(text, hint):
    with pytest.raises(Error) as error:
        check(text)
    assert hint in error.value.hint


@pytest.fixture(scope="module")
def warnings_of(tmp_path_factory):
    snapshot = build_demo(tmp_path_factory.mktemp("language") / "demo").snapshot()
    connection = duckdb.connect()

    def reader(table):
        snapshot.attach(connection, [table])
        return connection

    def run(text, reader=reader, **options):
        return probe_warnings(
            check_program(text, DatabaseSchema(snapshot), **options).probes, snapshot, reader
        )

    return run


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("ans(s) :- TopicAssociation('raeding', s)", "Did you mean 'reading'"),
        ("ans(s) :- Study(s) & ~TermAssociation('Fear', s)", "'fear'"),
        ("R(n, x) :- NetworkRegion(n, r) & RegionVoxel(r, x, _, _) ans(x) :- R('defualt', x)", "'default'"),
        ("C('visual') C('defualt') ans(r) :- C(n) & NetworkRegion(n, r)", "'defualt' matches no network"),
        ("C('defualt') ans(n) :- Network(n) & ~C(n)", "'default'"),
        ("ans(t) :- Topic(t) & t in ('pain', 'pian')", "'pian'"),
        ("ans(t) :- Topic(t) & t != 'it''s'", "it's"),
        ("ans(x) :- peaks(x: x, space: 'Talairach')", "There is 'MNI', 'TAL'"),
        ("ans(s) :- VoxelReported(-45, -57, -12, s)", "The nearest is (-46, -58, -12)"),
        ("Seed(2, 2, 2) Seed(2, 3.2, 2) ans(s) :- Seed(x, y, z) & PeakReported(x, y, z, s)", "is (2, 4, 2)"),
        ("ans(x, y) :- Voxel(x, y, 3)", "The nearest is z = 4"),
        ("ans(r) :- RegionVoxel(r, 200, 0, 0)", "inside the mask"),
        ("ans(s, n) :- studies(study: s, doi: n)", "doi is NULL in every row of studies"),
        ("ans(s) :- Study(s) & ~studies(study: s, doi: 'a')", "doi is NULL in every row of studies"),
        ("ans(s) :- TermAssociation(fear, s)", "write 'fear'; for anything, write _"),
        ("ans(s) :- TopicAssociation(t, s) & t == Reading", "write 'reading'"),
        ("R(n, x) :- NetworkRegion(n, r) & RegionVoxel(r, x, _, _) ans(x) :- R(limbic, x)", "write 'limbic'"),
        ("Tag('itch', 1) Tag('pain', 2) ans(n) :- Tag(itch, n)", "itch has no quotes"),
        ("ans() :- Voxel(1e300, 0, 0)", "no voxel centre"),
    ],
)
def test_constants_that_match_nothing(warnings_of, text, says):
    (warning,) = warnings_of(text)
    assert says in warning


@pytest.mark.parametrize(
    "text",
    [
        "ans(s) :- TopicAssociation('reading', s) & VoxelReported(-42, -56, -16, s)",
        "ans(s) :- Peak(-45, -57, -12.5, s) | PeakReported(200, 0, 0, s)",
        "Seed(-45, -56, -12) ans(s) :- Seed(a, b, c) & PeakReported(x, b, c, s) & x < a",
        "ans(count()) :- studies(study: s, year: y, doi: _)",
        "L('mine') L(t) :- Topic(t) ans() :- L('mine')",
        "C('pain') C('visual') ans(x) :- C(x) & (Topic(x) | Network(x))",
        "ans(t) :- Topic(t) | t == 'all'",
        "ans(s) :- TermAssociation(term, s) & TermAssociation(t2, s) & TermAssociation(whichever, s)",
        "ans(fear) :- TermAssociation(fear, s) & exists(reading; TopicAssociation(reading, s))",
        "ans(1) Unused(s) :- TopicAssociation('raeding', s)",
    ],
)
def test_no_false_alarm(warnings_of, text):
    assert warnings_of(text) == []


def test_parameters_are_probed_and_values_are_read_once(warnings_of):
    text = "\nans(s) :- TopicAssociation($t, s) | ~TopicAssociation($t, s) & Study(s)"
    assert warnings_of(text, params={"t": "pain"}) == []
    (warning,) = warnings_of(text, reader=None, params={"t": "pian"}, file="p.dl")
    assert warning.startswith("p.dl, line 2: 'pian' matches no topic")


def test_a_long_list_gives_few_warnings(warnings_of):
    assert len(warnings_of(f"ans(t) :- Topic(t) & t in {tuple(map(str, range(200)))}")) == 11


def test_a_setting_that_any_rule_uses_draws_no_warning():
    settings = ".use(radius = 6, strata = 'PeakCountBand', dispersion = false)"
    rule = "(x, PROB{}) :- VoxelReported(x, _, _, s) // SelectedStudy(s)"
    assert not check(f"{settings} ans(1) Tested{rule.format(', Z_SCORE')}").warnings
    assert not check(f"{settings} ans{rule.format('')}", evidence=True).warnings


@pytest.mark.parametrize(("setting", "least"), [("", 0.05), (".use(topic_threshold = 0.3)", 0.3)])
def test_about_topic_is_a_cut_of_the_loadings(demo_folder, setting, least):
    with probdb.connect(demo_folder) as db:
        found = db.query(f"{setting} ans(count(s)) :- Study(s) & ~AboutTopic('reading', s)")
        about = f"SELECT study FROM topic_loadings WHERE topic = 'reading' AND prob >= {least}"
        expected = db.sql(f"FROM studies WHERE study NOT IN ({about})")
        assert 0 < found.to_pandas().count_s.item() == len(expected) < len(db.sql("FROM studies"))
