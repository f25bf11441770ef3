"""The demo's synthetic studies on a coarse grid, so that a map is quick."""

import nibabel as nib
import numpy as np
import pytest

import probdb
from probdb.data_loaders.synthetic import DEMO
from probdb.data_loaders.synthetic_files import write_synthetic_atlas, write_synthetic_corpus
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    root, fine = tmp_path_factory.mktemp("everyday"), Grid.default()
    mask = nib.Nifti1Image(fine.mask[::3, ::3, ::3].astype(np.uint8), fine.affine @ np.diag([3, 3, 3, 1]))
    Store.create(root / "lit", Grid.from_image(mask))
    write_synthetic_corpus(root / "corpus", DEMO, 0)
    with probdb.connect(root / "lit") as database:
        database.load_corpus(root / "corpus")
        database.load_atlas(*write_synthetic_atlas(root), name="synthetic")
    return root / "lit"


@pytest.fixture(scope="session")
def db(folder):
    with probdb.connect(folder) as database:
        yield database
