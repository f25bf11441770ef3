"""The prelude's relations by analysis, on a synthetic corpus with many peaks between two voxels."""

import numpy as np
import pytest

import probdb
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.data_loaders.atlases.images import image
from tests.data_loaders.writing import rows, write


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
@pytest.mark.parametrize(("step", "origin"), [(2, (-10, -10, -10)), (3, (-13.5, -12, -14))])
def test_the_analyses_of_a_study_make_up_its_peaks_and_voxels(tmp_path, step, origin):
    grid = Grid.from_image(image(np.ones((10, 10, 10)), step, origin))
    points = np.random.default_rng(step).integers(-24, 24, (60, 3)) / 2
    peaks = [(*point, str(n % 4), f"t{n % 3}") for n, point in enumerate(points.tolist())]
    lines = ["x,y,z,pmcid,table_id", *(",".join(map(str, peak)) for peak in peaks)]
    write(tmp_path, "pubget/coordinates.csv", "\n".join(lines))
    write(tmp_path, "pubget/metadata.csv", "pmcid,title\n0,A\n1,B\n2,C\n3,D\n")
    write(tmp_path, "pubget/coordinate_space.csv", "pmcid,coordinate_space\n0,MNI\n1,MNI\n2,MNI\n3,MNI\n")
    Store.create(tmp_path / "db", grid)
    with probdb.connect(tmp_path / "db") as db:
        db.load_corpus(tmp_path / "pubget")

        def answer(rule):
            return set(rows(db.query(f".use(radius = 4)\nans(x, y, z, s{rule}").to_arrow()))

        snapped = {(*grid.snap(peak[:3]).tolist(), *peak[3:]) for peak in peaks}
        centres = grid.coordinates()
        near = {
            (*voxel, *peak[3:])
            for peak in snapped
            for voxel in centres[np.linalg.norm(centres - peak[:3], axis=1) < 4].tolist()
        }
        assert set(rows(db.query("ans(s, a) :- Analysis(s, a)").to_arrow())) == {peak[3:] for peak in peaks}
        for relation, expected in {
            "Peak": set(peaks),
            "PeakReported": snapped,
            "VoxelReported": near,
        }.items():
            assert answer(f", a) :- Analysis{relation}(x, y, z, s, a)") == expected
            assert answer(f") :- {relation}(x, y, z, s)") == {row[:4] for row in expected}
