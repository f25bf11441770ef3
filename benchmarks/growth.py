"""Each analysis on a synthetic input, and on one that is ten times as large.

The corpora are those of scale.py. An ontology has 1,800 or 18,000 concepts, a graph 400 or 4,000 edges, and a
release of NeuroStore a tenth or all of the real one's papers. As a script, it runs all jobs at one size on
one connection. So a row's memory is the peak up to that job.
"""

import json
import os
import resource
import sys
from collections.abc import Callable, Iterator
from functools import partial
from random import Random

import neurostore
import numpy as np
import problog_cases
import scale
import serving
from harness import WORK, Row, Timing, fresh, process, timed
from images import IMAGE

import probdb
from probdb.api.endpoint import Endpoint

LEFT, RIGHT, TOPICS = (-42, -56, -16), (42, -56, -16), "synthetic-topics"
LIFT = """ans(t, p / q) :-
    PROB[TopicAssociation(t, s) // VoxelReported(-42, -56, -16, s) & SelectedStudy(s)] = p
    & PROB[TopicAssociation(t, o) & SelectedStudy(o)] = q"""
CONCEPTS = "ans(c, PROB, Z_SCORE) :- ConceptStudy(c, s) // VoxelReported(-42, -56, -16, s) & SelectedStudy(s)"

Job = tuple[str, Callable[[], object], int]  # with the number of runs, of which the quickest counts


def growth() -> Iterator[Row]:
    os.environ["PROBDB_MEMORY"] = f"{scale.CAP_MEGABYTES}MB"
    outputs = []
    for name, times in (("tenth", 1), ("tenfold", 10)):
        if not (WORK / name).exists():
            scale.load(name)
        outputs.append(process(sys.executable, __file__, name, times).output.splitlines())
    del os.environ["PROBDB_MEMORY"]
    for lines in zip(*outputs, strict=True):
        (work, *small), (_, *large) = map(json.loads, lines)
        yield scale.row(work, [Timing(*small), Timing(*large)])


def on_the_corpus(db: probdb.Database, times: int) -> Iterator[Job]:
    mapped = partial(db.map, "reading", source=TOPICS)
    yield "A map with the default test", mapped, 3
    yield "A map `versus` another", partial(mapped, versus="faces"), 2
    yield "A map with 39 permutations", lambda: mapped(permutations=39).clusters, 1
    yield "`decode` of a point", partial(db.decode, LEFT), 3
    yield "`decode` of a point `versus` another", partial(db.decode, LEFT, versus=RIGHT), 2
    yield "`decode` with 39 permutations", partial(db.decode, LEFT, permutations=39), 1
    yield "`PROB[...]` in a body", partial(db.query, LIFT), 2
    db.add_function("radius", np.hypot, ["real", "real"], "real", arrays=True)
    yield (
        "A Python function of each peak",
        partial(db.query, "ans(s, max(radius(x, y))) :- Peak(x, y, _, s)"),
        2,
    )
    graph = problog_cases.cyclic_graph(40 * times, 400 * times).text(problog=False)
    yield "10,000 worlds of a cyclic graph", partial(db.query, graph, worlds=10_000), 2
    # Each concept is a kind of an earlier one, and the last ones are named like terms.
    terms = db.query("ans(t) :- TermWeight(t, _, _) & ~contains(t, '_')").to_arrow()["t"].to_pylist()
    names, rng = [*(f"synthetic {n}" for n in range(1800 * times - len(terms))), *sorted(terms)], Random(0)
    links = (f"{name},{names[rng.randrange(n)]}\n" for n, name in enumerate(names[1:], 1))
    (file := WORK / "taxonomy.csv").write_text("concept,parent\n" + "".join(links))
    yield "Loading an ontology", partial(db.load_ontology, file, replace=True), 1
    yield "The concepts that go with a point", partial(db.query, CONCEPTS), 2


def with_images(db: probdb.Database, _: int) -> Iterator[Job]:
    for kept in db.store.path.glob("cache/*/topic-maps-*"):
        kept.unlink()
    decoded = partial(db.decode, image=IMAGE, source=TOPICS)
    yield "The first image, against 400 topics", decoded, 1
    yield "A later image", decoded, 2
    yield "`parcellate` of a small parcel", partial(db.parcellate, "RH_ContC_6", parts=2), 1


def in_the_explorer(db: probdb.Database, _: int) -> Iterator[Job]:
    def visit() -> None:
        for route in ("catalog", "suggestions", "place?x=-42&y=-56&z=-16"):
            endpoint.request("GET", route)
        remote.search("reading")
        remote.map("reading", source=TOPICS)
        remote.coactivation(LEFT)
        endpoint.request("POST", "studies", json={"subject": {"name": "reading", "source": TOPICS}})

    with serving.server(db.store.path) as (address, _), probdb.connect(address) as remote:
        endpoint = Endpoint(address)
        yield "The explorer's requests for a word and a place", visit, 3


def on_a_release(_: probdb.Database, times: int) -> Iterator[Job]:
    if not (archive := WORK / f"neurostore-studyset-2000-{times:02}-tenths.tar.gz").exists():
        neurostore.write_synthetic_release(archive, times / 10)
    with probdb.connect(fresh("release"), create=True) as db:
        yield "Loading a release of NeuroStore", partial(db.load_corpus, archive), 1
        yield "Its terms and 10 topics", partial(db.load_terms, topics=10), 1


if __name__ == "__main__":
    for jobs in (on_a_release, with_images, on_the_corpus, in_the_explorer):
        with probdb.connect(WORK / sys.argv[1]) as opened:
            for work, job, runs in jobs(opened, int(sys.argv[2])):
                seconds = min(timed(job).seconds for _ in range(runs))
                megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
                print(json.dumps([work, seconds, megabytes]), flush=True)
