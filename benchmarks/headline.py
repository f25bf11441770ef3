"""Queries, evidence, ALE and whole commands, beside NeuroLang and NiMARE."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness import (
    DATA,
    FINGER_TAPPING,
    HERE,
    MASK,
    PROGRAMS,
    WORK,
    Row,
    Timing,
    command,
    database,
    fresh,
    median_of,
    peer,
    process,
    reported,
)

from probdb.data_loaders.synthetic_paper import write_synthetic_paper

MKDA = "NiMARE's MKDAChi2"


@cache
def warm(program: str, *options: object, folder: Path | None = None) -> Timing:
    return reported(
        process(sys.executable, HERE / "warm.py", folder or database("neurosynth"), program, *options)
    )


def queries() -> Iterator[Row]:
    for program, target in (("vwfa", 25), ("network_segregation", 40)):
        yield Row(f"`{program}.dl`, warm", warm(program), "NeuroLang", peer("neurolang", program)[0], target)
    ours = warm("coactivation", "--relation", "Coactivation")
    yield Row("`Coactivation`, warm", ours, "NeuroLang", peer("neurolang", "coactivation")[0], 25)
    mkda, forward = peer("nimare", "forward_map")[0], warm("forward_map")
    yield Row("`forward_map.dl`, warm", forward, MKDA, mkda, 130, 1500)
    for program, most in (("reverse_map", 2), ("neither_segregation", 2), ("topic_segregation", 8)):
        yield Row(f"`{program}.dl`, warm", warm(program), "`forward_map.dl`", forward.seconds, 1 / most)
    yield Row("`gaussian_prior.dl`, warm", warm("gaussian_prior"), MKDA, mkda, 5)


def commands() -> Iterator[Row]:
    folder, output = database("neurosynth"), WORK / "answer.csv"
    runs = (
        command("run", folder, PROGRAMS / "vwfa.dl", "--param", f"radius={10 + n / 20}", "-o", output)
        for n in range(6)
    )
    yield Row("`probdb run` of `vwfa.dl`", median_of(runs), "NeuroLang", peer("neurolang", "vwfa")[1], 7)
    loads = (command("load", fresh("loaded"), "corpus", DATA / "neurosynth") for _ in range(4))
    yield Row("`probdb load` of Neurosynth", median_of(loads), "NiMARE", peer("nimare", "load")[1], 5)
    nimare = peer("nimare", "forward_map")[1]
    for corpus, kind, names in (
        (
            "neurosynth",
            "a topic",
            ("9_memory_working_wm", "30_decision_making_risk", "20_control_conflict_task"),
        ),
        ("neuroquery", "a term", ("pain", "reward", "language")),
    ):
        maps = (command("map", database(corpus), name, "-o", WORK / "map.nii.gz") for name in names)
        yield Row(f"`probdb map` of {kind}", median_of(maps), "NiMARE, corpus cached", nimare, 12)
        places = ("-44,-56,-14", "22,-4,-18", "-38,-22,56")
        decodings = (command("decode", database(corpus), f"--at={at}", "-o", output) for at in places)
        yield Row(f"`probdb decode` on {corpus}", median_of(decodings), "NiMARE, corpus cached", nimare, 10)
    for work, ours, imports in (
        ("`probdb --help`", ["--help"], "click"),
        (
            "ten lines on `:memory:`",
            ["run", ":memory:", HERE / "small.dl"],
            "click, duckdb, sqlglot, lark, pyarrow",
        ),
    ):
        bare = median_of(process(sys.executable, "-c", f"import {imports}") for _ in range(6))
        yield Row(work, median_of(command(*ours) for _ in range(6)), f"importing {imports}", bare.seconds)


def evidence() -> Iterator[Row]:
    mkda = peer("nimare", "forward_map")[0]
    yield Row("`forward_map.dl --evidence`, warm", warm("forward_map", "--evidence"), MKDA, mkda, 50)
    for program, runs, most, megabytes in (
        ("network_segregation", 5, 15, None),
        ("forward_map", 1, 300, 4000),
    ):
        ours = warm(program, "--subsamples", 1000, "--runs", runs)
        yield Row(
            f"`{program}.dl`, 1000 subsamples", ours, "one run", warm(program).seconds, 1 / most, megabytes
        )
    ours, plain = warm("forward_map", "--evidence", "--subsamples", 1000, "--runs", 1), warm("forward_map")
    yield Row("The same with `--evidence`", ours, "one run without a test", plain.seconds, 1 / 400, 4000)


def permutations() -> Iterator[Row]:
    """NiMARE would take a quarter of an hour, so its time is extrapolated from two shorter runs."""
    few, more = (peer("nimare", "corrected_map", "--permutations", count)[0] for count in (10, 110))
    nimare = few + (more - few) * 9.9
    for work, threshold, target in ("a topic's 1,208 studies", [0.05], 150), ("the topic's loadings", [], 75):
        ours = process(sys.executable, HERE / "permutation_speed.py", database("neurosynth"), *threshold)
        yield Row(f"A map of {work}, 1000 permutations", reported(ours), "NiMARE", nimare, target, 1500)


def ale() -> Iterator[Row]:
    def script(workload: str) -> Timing:
        return reported(process(sys.executable, HERE / "ale_speed.py", DATA, workload))

    alone, whole = peer("nimare", "ale")
    yield Row("ALE, 1000 permutations, warm", script("ale"), "NiMARE", alone, 100)
    yield Row("MKDA, 1000 permutations, warm", script("mkda"), "NiMARE", peer("nimare", "mkda")[0], 20)
    options = ("--mask", MASK, "--permutations", 1000)
    runs = (command("ale", FINGER_TAPPING, *options, "--seed", seed, "-o", fresh("ale")) for seed in range(4))
    yield Row("`probdb ale`, with its report", median_of(runs), "NiMARE", whole, 10, 1000)
    yield Row("ALE contrast, warm", script("subtraction"), "NiMARE", peer("nimare", "subtraction")[0], 20)
    yield Row("ALE contributions, warm", script("jackknife"), "NiMARE", peer("nimare", "jackknife")[0], 50)
    yield Row("ALE of 3000 Neurosynth studies", script("neurosynth"), "probdb 0.1.0, on record", 58, 3, 3000)

    write_synthetic_paper(paper := fresh("paper"), 150)
    given = ("ale", paper / "synthetic_foci.txt", "--annotations", paper / "synthetic_studies.csv")
    plain = median_of(command(*given[:2], "--sample-size", 25, "-o", fresh("ale")) for _ in range(4))
    whole_run = median_of(
        command(*given, "--by", "task", "--covariate", "age", "-o", fresh("ale")) for _ in range(2)
    )
    yield Row(
        "150 synthetic experiments in 4 groups, with a covariate",
        whole_run,
        "one `probdb ale`",
        plain.seconds,
        1 / 15,
    )
