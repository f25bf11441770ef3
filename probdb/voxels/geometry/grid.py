"""A voxel grid and its mask. Making one, or asking for its lattice, imports neither NumPy nor nibabel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error
from probdb.voxels.geometry.images import image_name, read_image

if TYPE_CHECKING:
    import numpy as np
    from nibabel import Nifti1Image
    from numpy.typing import ArrayLike, NDArray

_MNI_2MM = ((-2.0, 0.0, 0.0, 90.0), (0.0, 2.0, 0.0, -126.0), (0.0, 0.0, 2.0, -72.0))
_MNI_2MM_SHAPE = (91, 109, 91)
_BRAIN_THRESHOLD = 0.2  # of the template's brightest voxel, as for nilearn's own brain mask
_ROUNDING = 1e-5  # of a voxel's size: what a float32 header may leave where an affine has a 0


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centres lie at `origin + k * step` on each world axis, for every integer k.

    `matrix` is the affine's first three rows. `read_mask` is called when the mask is first needed.
    """

    matrix: tuple[tuple[float, ...], ...]
    shape: tuple[int, ...]
    read_mask: Callable[[], NDArray[np.bool_]] = field(repr=False)

    @staticmethod
    @cache
    def default() -> Grid:
        """The 91×109×91 MNI grid of 2 mm, with a brain mask from nilearn's template."""
        return Grid(_MNI_2MM, _MNI_2MM_SHAPE, _template_brain)

    @staticmethod
    def from_image(source: Any) -> Grid:
        """The grid of a mask, given as a path or an image. Its finite non-zero voxels are inside."""
        import numpy as np

        image, file = read_image(source, convert=False), image_name(source)
        data = np.asarray(image.dataobj)
        if data.ndim != 3:
            raise Error(f"a mask is one volume, but this image has {data.shape[3]}", file=file)
        matrix = np.array(image.affine[:3], float)
        sizes = np.abs(matrix[:, :3])
        along = sizes > _ROUNDING * sizes.max(axis=0)
        if along.sum() != 3:
            raise Error(
                "the mask is oblique: its voxel axes are not parallel to x, y and z",
                hint="Resample it first: nilearn.image.resample_img(mask, numpy.diag([2, 2, 2]), "
                "interpolation='nearest').",
                file=file,
            )
        matrix[:, :3][~along] = 0
        mask = np.isfinite(data) & (data != 0)
        if not mask.any():
            raise Error("the mask is empty: it has no finite non-zero voxel", file=file)
        return Grid(tuple(map(tuple, matrix.tolist())), mask.shape, lambda: mask)

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """Which voxels are inside, in the image's own orientation."""
        return _read_only(self.read_mask())

    @cached_property
    def affine(self) -> NDArray[np.float64]:
        import numpy as np

        return _read_only(np.array([*self.matrix, (0, 0, 0, 1)], float))

    @cached_property
    def axes(self) -> tuple[int, ...]:
        """The image axis that runs along x, along y and along z."""
        return tuple(next(axis for axis in range(3) if row[axis]) for row in self.matrix)

    @cached_property
    def step(self) -> tuple[float, ...]:
        """The voxel size along x, y and z, in mm."""
        return tuple(abs(row[axis]) for row, axis in zip(self.matrix, self.axes, strict=True))

    @cached_property
    def extent(self) -> tuple[int, ...]:
        """The image's number of voxels along x, y and z."""
        return tuple(self.shape[axis] for axis in self.axes)

    @cached_property
    def origin(self) -> tuple[float, ...]:
        """The image's lowest voxel centre along x, y and z, in mm."""
        rows = zip(self.matrix, self.axes, self.extent, strict=True)
        return tuple(row[3] + min(0.0, row[axis] * (size - 1)) for row, axis, size in rows)

    def world_view(self, volume: NDArray[Any]) -> NDArray[Any]:
        """A view of a 3D or 4D array on this grid whose first axes ascend along x, y and z."""
        turned = volume.transpose(*self.axes, *range(3, volume.ndim))
        return turned[tuple(slice(None, None, -1 if flipped else 1) for flipped in self._flipped)]

    def coordinates(self) -> NDArray[np.float64]:
        """The centres of the mask's voxels (n×3, mm), sorted by x, y and z."""
        return self._coordinates

    def steps(self, xyz: ArrayLike) -> NDArray[np.int64]:
        """The k of the nearest `origin + k * step` on each axis. A tie goes away from 0 mm."""
        import numpy as np

        return self._nearest(xyz).astype(np.int64)

    def snap(self, xyz: ArrayLike) -> NDArray[np.float64]:
        """The nearest voxel centres (mm), also outside the mask and the image."""
        return self._centres(self._nearest(xyz))

    def indices(self, xyz: ArrayLike) -> NDArray[np.int64]:
        """The image's (i, j, k) of the nearest voxel centres; not clipped to the image."""
        import numpy as np

        steps = self.steps(xyz)
        ascending = np.where(self._flipped, np.array(self.extent) - 1 - steps, steps)
        return ascending[..., np.argsort(self.axes)]

    def contains(self, xyz: ArrayLike) -> NDArray[np.bool_]:
        """Whether the nearest voxel of each point (n×3, mm) is inside the mask."""
        import numpy as np

        indices = self.indices(xyz)
        inside = np.asarray(((indices >= 0) & (indices < self.shape)).all(axis=1))
        inside[inside] = self.mask[tuple(indices[inside].T)]
        return inside

    def image(self, values: ArrayLike) -> Nifti1Image:
        """An MNI image of a volume on this grid, or of one value (or row of values) per `coordinates()`."""
        import nibabel as nib
        import numpy as np

        volume = np.asarray(values)
        if volume.dtype.kind == "b":
            volume = volume.astype(np.uint8)
        if volume.ndim < 3:
            rows, volume = volume, np.zeros(self.shape + volume.shape[1:], volume.dtype)
            self.world_view(volume)[self.world_view(self.mask)] = rows
        image = nib.Nifti1Image(volume, self.affine, dtype=volume.dtype)
        image.set_sform(self.affine, "mni")
        image.set_qform(self.affine, "mni")
        image.header.set_xyzt_units("mm")
        return image

    @cached_property
    def _flipped(self) -> tuple[bool, ...]:
        return tuple(row[axis] < 0 for row, axis in zip(self.matrix, self.axes, strict=True))

    @cached_property
    def _coordinates(self) -> NDArray[np.float64]:
        import numpy as np

        return _read_only(np.ascontiguousarray(self._centres(np.argwhere(self.world_view(self.mask)))))

    def _nearest(self, xyz: ArrayLike) -> NDArray[np.float64]:
        import numpy as np

        points = np.asarray(xyz, float)
        signs = np.copysign(1, points + 0.0)  # adding 0 clears a -0.0
        steps: NDArray[np.float64] = np.floor((points - self.origin) / self.step * signs + 0.5)
        steps *= signs
        return steps

    def _centres(self, steps: NDArray[Any]) -> NDArray[np.float64]:
        centres: NDArray[np.float64] = steps * self.step + self.origin + 0.0  # adding 0 clears a -0.0
        return centres


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def nilearn_template(tissue: str) -> NDArray[np.float64]:
    """nilearn's `t1`, `gm` or `wm` template at the default grid's voxel centres, scaled to a top of 1."""
    import numpy as np

    # Importing nilearn takes seconds, and only one of its files is needed.
    package = find_spec("nilearn")
    assert package and package.origin
    name = f"mni_icbm152_{tissue}_tal_nlin_sym_09a_converted.nii.gz"
    template = read_image(Path(package.origin).parent / "datasets" / "data" / name)
    to_template = np.linalg.inv(template.affine) @ Grid.default().affine
    samples = [
        np.rint(to_template[axis, axis] * np.arange(size) + to_template[axis, 3]).astype(int)
        for axis, size in enumerate(_MNI_2MM_SHAPE)
    ]
    data = np.asarray(template.dataobj)
    values: NDArray[np.float64] = data[np.ix_(*samples)] / float(data.max())
    return values


def _template_brain() -> NDArray[np.bool_]:
    return nilearn_template("t1") > _BRAIN_THRESHOLD


@cache
def grey_matter() -> Grid:
    """The default grid, with the voxels at which the template of grey matter is above 0.1 as its mask."""
    return Grid(Grid.default().matrix, Grid.default().shape, lambda: nilearn_template("gm") > 0.1)
