import numpy as np
import pytest

import probdb
from tests.data_loaders.atlases.images import image


def test_a_voxel_of_an_image_of_the_connection_is_checked_as_a_stored_one():
    with probdb.connect(None) as db:
        db.add_image("Own", image(np.arange(1.0, 28).reshape(3, 3, 3), origin=(-2, -2, -2)))
        assert db.query("ans(v) :- Own(0, 0, 0, v)").to_arrow()["v"].to_pylist() == [14]
        with pytest.warns(probdb.ProbdbWarning, match="no voxel centre"):
            assert len(db.query("ans(v) :- Own(2.5, 2, 2, v)")) == 0
