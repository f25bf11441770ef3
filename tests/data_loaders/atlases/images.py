"""Small images on a small grid."""

import nibabel as nib
import numpy as np

from probdb.voxels.geometry.grid import Grid


def image(data, step=2.0, origin=(0, 0, 0)):
    affine = np.diag([step, step, step, 1.0])
    affine[:3, 3] = origin
    data = np.asarray(data)
    return nib.Nifti1Image(data, affine, dtype=data.dtype)


def slabs(*labels, dtype=np.int32):
    """An image whose planes x = 0, 2, 4, … mm hold the labels."""
    return image(np.array(labels, dtype)[:, None, None] * np.ones((1, 2, 2), dtype))


def soft_slabs(*maps, dtype=np.float32):
    return image(np.stack([slabs(*weights, dtype=dtype).dataobj for weights in maps], axis=-1))


def rows(table, *columns):
    return sorted(set(zip(*(table[column].to_pylist() for column in columns), strict=True)))


GRID = Grid.from_image(slabs(1, 1, 1, 1))
