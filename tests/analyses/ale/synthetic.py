"""Synthetic experiments in a small spherical mask, and ALE by the book to compare with."""

import nibabel as nib
import numpy as np

from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.weighted.activation import Experiment, sigma_for

LEFT, RIGHT = (-16, 0, 4), (16, 0, 4)


def sphere(step=(3, 3, 3), radius=39):
    sizes = [2 * int(radius / size) + 1 for size in step]
    affine = np.diag([*step, 1.0])
    affine[:3, 3] = [-(count // 2) * size for count, size in zip(sizes, step, strict=True)]
    places = nib.affines.apply_affine(affine, np.indices(sizes).transpose(1, 2, 3, 0))
    return nib.Nifti1Image((np.linalg.norm(places, axis=-1) <= radius).astype(np.uint8), affine)


MASK_IMAGE = sphere()
MASK = mask_of(Grid.from_image(MASK_IMAGE))


def experiments(count=20, centres=(LEFT,), noise=3, seed=0):
    random = np.random.default_rng(seed)
    made = []
    for index in range(count):
        near = np.reshape(centres, (-1, 3)) + random.normal(0, 2.5, (len(centres), 3))
        foci = np.vstack([near, random.choice(MASK.grid.coordinates(), noise)]).round(1)
        subjects = int(random.integers(8, 40))
        made.append(Experiment(f"Synthetic{seed}x{index}, 2000: task", foci, sigma_for(subjects), subjects))
    return made


def sleuth(path, made, space="MNI"):
    blocks = [
        f"// {one.name}\n"
        + (f"// Subjects={one.subjects}\n" if one.subjects else "")
        + "".join("{} {} {}\n".format(*focus) for focus in one.foci)
        for one in made
    ]
    path.write_text(f"// Reference={space}\n" + "\n".join(blocks), "utf-8")
    return path


def modelled(experiment, mask=MASK, union=False):
    squares = ((mask.grid.coordinates()[:, None] - experiment.foci) ** 2).sum(axis=2)
    variance = experiment.sigma**2
    each = mask.voxel_mm3 * (2 * np.pi * variance) ** -1.5 * np.exp(-squares / (2 * variance))
    return 1 - np.prod(1 - each, axis=1) if union else each.max(axis=1)


def ale_map(made, mask=MASK, union=False):
    return 1 - np.prod([1 - modelled(one, mask, union) for one in made], axis=0)
