import re

import numpy as np
import pytest

from probdb.data_loaders.synthetic_anatomy import PLACES
from probdb.errors import Error
from probdb.loading.demo import build_demo
from probdb.loading.table import load_table
from probdb.store import Store
from tests.data_loaders.atlases.images import GRID


def test_the_demo_recovers_what_was_planted(cli, tmp_path):
    output = cli("demo", cwd=tmp_path).stdout
    assert "synthetic" in output
    assert re.search(r"topic +prob.*\n +(\w+)", output)[1] == "reading"
    summits = np.array(re.findall(r"(?m)^ +(-?\d+) +(-?\d+) +(-?\d+) ", output)[:2], float)
    planted = [PLACES[f"{side}_amygdala"].centre for side in ("left", "right")]
    np.testing.assert_allclose(sorted(summits.tolist()), planted, atol=6)
    assert (tmp_path / "probdb-demo" / "examples" / "emotion.nii.gz").is_file()


def test_building_again_keeps_what_was_added(tmp_path):
    store = build_demo(tmp_path / "lit")
    (tmp_path / "mine.csv").write_text("a\n1\n")
    load_table(store, tmp_path / "mine.csv")
    assert build_demo(tmp_path / "lit").snapshot().version == store.snapshot().version
    assert all("synthetic" in source.name for source in store.snapshot().manifest.sources[:2])


def test_another_folder_or_database_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(Error, match="no probdb database"):
        build_demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
    store = Store.create(tmp_path / "mine", GRID)
    version = store.snapshot().version
    with pytest.raises(Error, match="not the demo"):
        build_demo(tmp_path / "mine")
    assert store.snapshot().version == version
