import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import probdb
from probdb.analyses.ale.methods.contrast import contrast
from probdb.analyses.ale.methods.covariate import dependence
from probdb.analyses.ale.results.folder import folder_names
from probdb.analyses.ale.workflow import preview
from probdb.stats.correction import Method
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import LEFT, MASK, MASK_IMAGE, RIGHT

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")]

EVERYONE, HOSTILE = (0, 24, -9), "../<b>x"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """All report EVERYONE, the hand group LEFT, and the older half RIGHT. One lacks an age."""
    folder, made, rows = tmp_path_factory.mktemp("paper"), [], []
    for index in range(54):
        task, age = ("hand", "rest", HOSTILE)[index % 3], 20 + index
        centres = [EVERYONE, *[LEFT] * (task == "hand"), *[RIGHT] * (age > 46)]
        made += synthetic.experiments(1, centres, 4 + index % 2 - len(centres), seed=index)
        rows.append({"study": made[-1].name, "task": task, "age": age if index else None, "site": "a"})
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    return {"foci": synthetic.sleuth(folder / "foci.txt", made), "annotations": folder / "sheet.csv"}


@pytest.fixture(scope="module")
def paper(files):
    return probdb.ale(
        **files,
        by=["Task", "task"],
        covariate=["age", "AGE"],
        mask=MASK_IMAGE,
        permutations=300,
        cluster_p=0.005,
    )


def at(table, point):
    return table[np.linalg.norm(table[["x", "y", "z"]].to_numpy(float) - point, axis=1) < 8]


def test_each_analysis_finds_what_was_planted(paper):
    parts = {path: part.table() for path, part in paper.parts.items()}
    assert {path.split("/")[0] for path in parts} == {"task", "age"}
    assert len(at(parts["task/hand"], LEFT)) == 1 and at(parts["task/rest"], LEFT).empty
    assert len(at(parts["task"], EVERYONE)) == 1 and at(parts["task"], LEFT).empty
    hand = at(parts["task/hand/versus_rest"], LEFT).iloc[0]
    assert (hand.direction, hand.favours) == ("hand > not hand", "hand") and hand.in_main_effect > 0
    assert at(parts["age"], RIGHT).direction.tolist() == ["rises"] and at(parts["age"], EVERYONE).empty
    assert "'Synthetic0x0, 2000: task'" in paper.summary["warnings"][-1]

    found = paper.table("explanations").query("p_fwe <= 0.05 and z_score > 0").fillna("")
    left, right = (at(paper.table(), point).cluster.item() for point in (LEFT, RIGHT))
    assert set(zip(found.cluster, found.column, found.value, strict=True)) == {
        (left, "task", "hand"),
        (right, "age", ""),
    }


def test_one_folder_holds_the_run_and_is_replaced_whole(paper, files, tmp_path):
    folder = paper.save(tmp_path / "out")
    assert {path.name for path in (folder / "task").iterdir() if path.is_dir()} == {"hand", "rest", "__b_x"}
    assert (folder / "age" / "scatter_1.svg").exists() and [path.name for path in tmp_path.iterdir()] == [
        "out"
    ]
    page = (folder / "report.html").read_text("utf-8")
    assert "<b>x" not in page and "task: hand against not hand" in page and "Nichols, T." in page
    book = openpyxl.load_workbook(folder / "tables.xlsx")
    assert {"all", "task/hand"} < {row[0] for row in book["clusters"].values}
    assert {"contrast clusters", "covariate activation", "explanations"} < set(book.sheetnames)

    (folder / "task" / "hand" / "notes.txt").write_text("mine")
    outside = paper.parts["age"].save(tmp_path / "outside")
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps({"parts": [*summary["parts"], "../outside"]}))
    probdb.ale(files["foci"], mask=MASK_IMAGE, permutations=19).save(folder, replace=True)
    assert [path.name for path in (folder / "task").rglob("*")] == ["hand", "notes.txt"]
    assert not (folder / "age").exists() and (outside / "report.html").exists()


def test_values_become_distinct_plain_folders():
    names = folder_names(["a/b", "A:b", "..", "figure.png", "1.5", "é" * 300])
    assert names == ["a_b", "A_b_2", "_", "figure.png_2", "1.5", "é" * 50]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"by": "taks"}, "Did you mean 'task'"),
        ({"by": "age"}, "use --covariate"),
        ({"by": "site"}, "no two groups"),
        ({"covariate": "task"}, "needs numbers"),
        ({"by": "task", "balanced": True, "subsample_size": 19}, "from the 18 experiments"),
        ({"balanced": True}, "give --versus or --by"),
    ],
)
def test_a_design_that_cannot_run_is_refused(files, option, message):
    with pytest.raises(probdb.Error, match=message):
        probdb.ale(**files, mask=MASK_IMAGE, **option)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"annotations": pd.DataFrame({"study": ["a"]})}, "to_csv"),
        ({"covariate": np.arange(54)}, "name of a column"),
        ({"by": [1, 2]}, "name of a column"),
    ],
)
def test_data_in_place_of_a_name_is_refused(files, option, message):
    with pytest.raises(probdb.Error, match=message):
        probdb.ale(**files | option, mask=MASK_IMAGE)


def test_a_preview_says_what_was_read(files):
    read = preview(**files)
    assert (read["columns"], read["numeric"]) == (["task", "site", "age"], ["age"])
    assert read["experiments"][1]["codes"] == {"task": "rest", "site": "a", "age": "21"}


def test_a_contrast_is_masked_by_the_main_effect(files, paper):
    options = {"mask": MASK_IMAGE, "permutations": 300, "cluster_p": 0.005, "within_main_effects": True}
    masked, whole = (
        run.parts["task/hand/versus_rest"] for run in (probdb.ale(**files, by="task", **options), paper)
    )
    assert (masked.table().in_main_effect == 1).all() and (whole.table().in_main_effect < 1).any()
    inside = (whole.maps["clusters"] > 0) & (whole.maps["z"] > 0) & (whole.first.maps["clusters"] > 0)
    np.testing.assert_array_equal((masked.maps["clusters"] > 0) & (masked.maps["z"] > 0), inside)
    assert masked.table("contributions").groupby("cluster").share.sum().tolist() == pytest.approx([1])


def test_the_balanced_contrast_is_the_mean_over_all_subsamples():
    groups = synthetic.experiments(4), synthetic.experiments(7, [RIGHT], seed=1)
    first, second = (
        np.mean([synthetic.ale_map(own) for own in combinations(group, 3)], axis=0) for group in groups
    )
    found = contrast(*groups, MASK, Method("voxel", permutations=19), 3).balanced
    np.testing.assert_allclose(found, first - second, atol=1e-4)


def test_r_is_the_partial_correlation():
    made = [synthetic.experiments(1, noise=1 + seed % 7, seed=seed)[0] for seed in range(20)]
    logs, maps = np.log([len(one.foci) for one in made]), np.array([synthetic.modelled(one) for one in made])
    values, nuisance = logs + np.random.default_rng(0).normal(size=20), np.column_stack([np.ones(20), logs])
    x, y = (
        own - nuisance @ np.linalg.lstsq(nuisance, own)[0]
        for own in (values, maps[:, maps.max(axis=0) > 0.005])
    )
    found = dependence(made, values, MASK, Method("voxel", permutations=19)).r[maps.max(axis=0) > 0.005]
    np.testing.assert_allclose(found, x @ y / np.linalg.norm(x) / np.linalg.norm(y, axis=0), atol=0.02)


def test_the_number_of_foci_makes_no_findings():
    found = np.zeros(2)
    for seed in range(25):
        random = np.random.default_rng(seed)
        made = [
            replace(one, foci=one.foci[: random.integers(1, 20)])
            for one in synthetic.experiments(40, (), 20, seed)
        ]
        values = np.log([len(one.foci) for one in made]) + random.normal(0, 0.6, 40)
        made, values = [made[index] for index in np.argsort(values)], np.sort(values)
        method = Method(alpha=0.1, cluster_p=0.02, permutations=99, seed=seed)
        tests = dependence(made, values, MASK, method), contrast(made[:25], made[25:], MASK, method, 13)
        found += [any(finding.clusters for finding in test.ranking.findings()) for test in tests]
    assert (found <= stats.binom.ppf(0.999, 25, 0.1)).all()


def test_clusters_are_decoded_in_a_literature(demo_folder, tmp_path):
    made = synthetic.experiments(20, [(-22, -4, -18)], 1)
    result = probdb.ale(
        synthetic.sleuth(tmp_path / "foci.txt", made), mask=MASK_IMAGE, permutations=19, decode=demo_folder
    )
    assert result.table("decoding").query("kind == 'topic'").name.iloc[0] == "emotion"
    assert "emotion (" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")
