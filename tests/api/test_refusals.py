"""A call that makes no sense gets a message that says why. The data is synthetic."""

import nibabel as nib
import numpy as np
import pytest

import probdb

IMAGE = nib.Nifti1Image(np.ones((3, 3, 3), np.uint8), np.diag([2.0, 2, 2, 1]) - np.eye(4, k=3))
CALLS = {
    "name at least one file": lambda db: db.load_corpus(),
    "an atlas from an image in memory needs a name": lambda db: db.load_atlas(IMAGE),
    "an image from memory needs a name": lambda db: db.load_image(IMAGE),
    "a table from memory needs a name": lambda db: db.load_table({"a": [1]}),
    "only a workbook has sheets": lambda db: db.load_table({"a": [1]}, "T", sheet="s"),
    "2 names were given for 1 columns": lambda db: db.add_table("T", {"a": [1]}, columns=["a", "b"]),
    "must be a list of values": lambda db: db.add_table("T", {"a": "text"}),
    "column 2 has no usable name": lambda db: db.add_table("T", {"a": [1], " ": [2]}),
    "--sheet is for a workbook": lambda db: db.load_terms(sheet="s"),
    "the database has no studies": lambda db: db.load_terms(),
    "name at least one table": lambda db: db.drop(),
    "is a standard table": lambda db: db.drop("studies"),
    "the description holds": lambda db: db.publish("ans(1)", "one", description="\0"),
    "explain has no option subsamples": lambda db: db.explain("ans(1)", subsamples=10),
    "a program is text, not bytes": lambda db: db.query(b"ans(1)"),
    "SQL is text, not bytes": lambda db: db.sql(b"SELECT 1"),
    "params must be a mapping": lambda db: db.sql("SELECT ?", "a"),
    "has no term or topic": lambda db: db.decode((0, 0, 0)),
    "the seed is no region": lambda db: db.coactivation((0, 0, 0), atlas="a"),
    "no option 'permutation'": lambda db: db.coactivation((0, 0, 0), permutation=9),
    "rows is a number of 0 or more": lambda db: db.query("ans(1)").head(-1),
    "the name of the database is empty": lambda _: probdb.connect(""),
}
PROGRAMS = {
    "an aggregate needs a body": "ans(count())",
    "takes its arguments by position": "ans(y) :- y == abs(x: 1)",
    "is a loading, which is at most 1": ".use(topic_threshold = 5) ans(1)",
    "there is no atlas 'nothing'": ".use(atlas = 'nothing') ans(1)",
    "PROB has a meaning of its own": "PROB := 1  ans(1)",
    "must be distinct variables": "C(a, b) :~: uniform :- R(a, b)  R(1, 1)"
    " ans(PROB, Z_SCORE) :- R(s, s) // R(s, 1) & C(s, s)",
    "has a choice of its own": "C(s) :~: uniform :- R(s)  D(s) :~: uniform :- R(s)  R(1)"
    " ans(PROB, Z_SCORE) :- R(s) // R(s) & C(s) versus s > 1 & D(s)",
}


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as database:
        yield database


@pytest.mark.parametrize("message", CALLS)
def test_a_call(db, message):
    with pytest.raises(probdb.Error, match=message):
        CALLS[message](db)


@pytest.mark.parametrize("message", PROGRAMS)
def test_a_program(db, message):
    with pytest.raises(probdb.Error, match=message) as raised:
        db.query(PROGRAMS[message])
    assert raised.value.line == 1
