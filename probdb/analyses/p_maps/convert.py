"""From one map on disk to a folder of evidence maps."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from probdb.analyses.p_maps.scale import Scale, choose_scale, to_log10_p, warn_if_corrected
from probdb.analyses.p_maps.zeros import resolve_zeros
from probdb.errors import Error, warn
from probdb.scratch import ScratchFolder
from probdb.stats.evidence_maps import evidence_maps
from probdb.voxels.geometry.images import read_image

_OUTPUTS = {name: f"{name}.nii.gz" for name in ("log10_bfb", "posterior_bound", "bfb_grade", "log10_jab")}


def write_evidence_maps(
    source: Path,
    folder: Path,
    *,
    scale: Scale | None = None,
    two_sided: bool = False,
    n: float | None = None,
    mask: Path | None = None,
    replace: bool = False,
) -> tuple[Scale, dict[str, NDArray[Any]]]:
    """Write the evidence maps of `source` on its grid. Return the scale that it was read on, and the maps."""
    folder = folder.resolve()
    _check_destination(folder, replace)
    file = str(source)
    image = read_image(source, in_mni=False)
    header = nib.load(source).header
    values = np.array(image.dataobj, np.float64)
    if mask is not None:
        values[~_inside(mask, image)] = np.nan
    if np.isnan(values).all():
        raise Error("the map has no value inside the mask" if mask else "every voxel is NaN", file=file)
    scale = choose_scale(values, header, file, scale)
    warn_if_corrected(file)
    log10_p = resolve_zeros(to_log10_p(values, scale, two_sided, file), file)
    maps = evidence_maps(log10_p, two_sided=two_sided, n=n)
    if n is not None and (padding := _padding(log10_p)).any():  # it would read as evidence for the null
        maps["log10_jab"][padding] = np.nan
        warn(
            f"{file}: {padding.sum():,} voxels look like padding around the brain, so their JAB is NaN."
            " To say which voxels were tested, give --mask."
        )
    _save(maps, image.affine, header, folder)
    return scale, maps


def _check_destination(folder: Path, replace: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise Error("this is a file, but -o takes a folder", file=str(folder))
    existing = [name for name in _OUTPUTS.values() if (folder / name).exists()]
    if existing and not replace:
        raise Error(
            f"the folder already has {', '.join(existing)}",
            hint="Add --replace, or choose another folder.",
            file=str(folder),
        )


def _inside(mask: Path, image: nib.Nifti1Image) -> NDArray[np.bool_]:
    """The finite non-zero voxels of a mask on the image's grid, whichever way its axes run."""
    region = read_image(mask, in_mni=False)
    turn = nib.orientations.ornt_transform(
        nib.io_orientation(region.affine), nib.io_orientation(image.affine)
    )
    region = region.as_reoriented(turn)
    if region.shape != image.shape[:3] or not np.allclose(region.affine, image.affine, atol=1e-3):
        raise Error(
            f"the mask, of shape {region.shape}, is not one volume on the map's grid of {image.shape[:3]}",
            hint="Resample it to the map first.",
            file=str(mask),
        )
    values = np.asarray(region.dataobj)
    return np.asarray(np.isfinite(values) & (values != 0))


def _padding(log10_p: NDArray[np.float64]) -> NDArray[np.bool_]:
    """If all corners of the image have one value, the patches of that value which reach them."""
    from scipy import ndimage

    patches, _ = ndimage.label(log10_p == log10_p.flat[0])
    corners = patches[np.ix_([0, -1], [0, -1], [0, -1])]
    return np.isin(patches, corners if corners.all() else [])


def _save(
    maps: dict[str, NDArray[Any]], affine: NDArray[np.float64], source_header: Any, folder: Path
) -> None:
    space = source_header["sform_code"] if isinstance(source_header, nib.Nifti1Header) else 0
    folder.mkdir(parents=True, exist_ok=True)
    with ScratchFolder(".partial-", folder) as scratch:
        for name, values in maps.items():
            if values.dtype.kind == "f":
                values = values.clip(max=np.finfo(np.float32).max).astype(np.float32)
            image = nib.Nifti1Image(values, affine)
            image.set_sform(affine, int(space) or "aligned")
            image.header.set_xyzt_units("mm")
            image.to_filename(Path(scratch, _OUTPUTS[name]))
        for name, file in _OUTPUTS.items():
            if name in maps:
                Path(scratch, file).replace(folder / file)
            else:  # An earlier run's JAB map would pass for this one's.
                (folder / file).unlink(missing_ok=True)
