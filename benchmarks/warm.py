"""Times one program on an open database, in a process of its own so that its memory can be read.

Each run parses and plans anew, with constants that no earlier run used. Prints the median as JSON.
"""

import argparse
import json
import random
from collections.abc import Iterator
from functools import partial
from itertools import count, islice

from harness import PROGRAMS, median_of, timed

import probdb


def constants(db: probdb.Database, program: str) -> Iterator[dict[str, object]]:
    draw = random.Random(0)

    def names(sql: str) -> list[str]:
        return sorted(db.sql(sql).to_arrow().column(0).to_pylist())

    topics = names("SELECT topic FROM topics")
    terms = names("SELECT term FROM term_weights GROUP BY term ORDER BY count(*) DESC, term LIMIT 200")
    coarse, fine = (
        names(f"SELECT DISTINCT network FROM network_regions WHERE scheme = 'network{n}'") for n in (7, 17)
    )
    for pool in (topics, terms, fine):
        draw.shuffle(pool)
    # Like the peer's three networks, these are among the largest.
    large = [network for network in coarse if network != "Limbic"]
    triples = [draw.sample(large, 3) for _ in range(20)] if large else []
    for run in count():
        match program:
            case "vwfa":
                yield {"radius": 9.8 + run / 20}
            case "network_segregation":
                yield dict(zip(("first", "second", "third"), triples[run], strict=True))
            case "coactivation":
                yield {"first": fine[2 * run], "second": fine[2 * run + 1]}
            case "forward_map" | "reverse_map":
                yield {"topic": topics[run]}
            case "gaussian_prior":
                yield {"topic": topics[run], "sigma": 4.93 + run / 50}
            case "term_map":
                yield {"term": terms[2 * run], "without": terms[2 * run + 1]}
            case _:
                size = 5 if program == "topic_segregation" else 3
                yield {f"t{place + 1}": topics[size * run + place] for place in range(size)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database")
    parser.add_argument("program")
    parser.add_argument("--relation", default="ans")
    parser.add_argument("--evidence", action="store_true")
    parser.add_argument("--subsamples", type=int)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--first", action="store_true", help="print the time of the first run instead")
    options = parser.parse_args()
    text = (PROGRAMS / f"{options.program}.dl").read_text(encoding="utf-8")
    with probdb.connect(options.database) as db:

        def query(params: dict[str, object], subsamples: int | None) -> object:
            fresh = f"{text}\n% {params}"  # The parse of a text that was seen before would be reused.
            return db.query(
                fresh, params, relation=options.relation, evidence=options.evidence, subsamples=subsamples
            ).to_arrow()

        first, *others = islice(constants(db, options.program), options.runs + 1)
        timings = [timed(partial(query, first, options.subsamples and 16))]
        timings += [timed(partial(query, params, options.subsamples)) for params in others]
    print(json.dumps({"seconds": (timings[0] if options.first else median_of(timings)).seconds}))


if __name__ == "__main__":
    main()
