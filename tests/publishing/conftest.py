import shutil

import nibabel
import numpy as np
import pytest

import probdb
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.publishing.samples import write_foci


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    mask = np.random.default_rng(0).random((12, 11, 13)) < 0.9
    affine = np.array([[-4.0, 0, 0, 22], [0, 4, 0, -20], [0, 0, 4, -24], [0, 0, 0, 1]])
    Store.create(folder / "db", Grid.from_image(nibabel.Nifti1Image(mask.astype(np.uint8), affine)))
    with probdb.connect(folder / "db") as db:
        db.load_corpus(write_foci(folder / "foci.csv", seed=1), space="MNI")
    return folder / "db"


@pytest.fixture(scope="module")
def module_copy(small_original, tmp_path_factory):
    return shutil.copytree(small_original, tmp_path_factory.mktemp("shared") / "it's a db")


@pytest.fixture
def db(module_copy):
    """A new connection to a copy that a module's tests share, as each new copy needs a new catalog."""
    with probdb.connect(module_copy) as db:
        yield db


@pytest.fixture
def small(small_original, tmp_path):
    """A synthetic database of 12 studies on a small grid, for a test to change."""
    with probdb.connect(shutil.copytree(small_original, tmp_path / "it's a db")) as db:
        yield db
