"""Volume images: NIfTI and the other formats that nibabel reads."""

import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error, warn

if TYPE_CHECKING:
    from nibabel import Nifti1Image

_TALAIRACH_CODE = 3
# The MNI152 templates of FSL and SPM, at 2 and 1 mm, and SPM's bounding boxes.
_MNI_SHAPES = {(91, 109, 91), (182, 218, 182), (181, 217, 181), (79, 95, 79), (79, 95, 69), (79, 95, 68)}
_MARK_AS_MNI = (
    "If it is in MNI space, mark it so: image = nibabel.load(FILE); "
    "image.set_sform(image.affine, 'mni'); image.to_filename(NEW_FILE)."
)


def image_name(source: Any) -> str | None:
    """The path of `source`, for messages; None for an image in memory."""
    return str(Path(source).expanduser()) if isinstance(source, str | os.PathLike) else None


def read_image(source: Any, *, in_mni: bool = True, convert: bool = True) -> "Nifti1Image":
    """A path or a nibabel image, as a 3D or 4D image whose scaled data is in memory, in native byte order.

    Trailing axes of length 1 after the third are dropped. The affine leads to MNI space; without `in_mni` it
    is the file's own, whatever the header says of its space. Conversion from Talairach space makes an image
    oblique, so a caller that needs its grid refuses it with `convert=False`.
    """
    import nibabel as nib
    import numpy as np
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError, SpatialImage

    file = image_name(source)
    if file is not None and not Path(file).is_file():
        raise Error("this is a folder, not an image" if Path(file).is_dir() else "no such file", file=file)
    try:
        image = source if file is None else nib.load(file, mmap=False)
        if not isinstance(image, SpatialImage):
            raise Error("this is no volume image", hint="Give a NIfTI file (.nii or .nii.gz).", file=file)
        data = np.asarray(image.dataobj)
    except (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error) as error:
        cause = str(error).splitlines()[0]
        raise Error(
            f"can't be read as an image: {cause}",
            hint="Is it a whole NIfTI file (.nii or .nii.gz)?",
            file=file,
        ) from error
    while data.ndim > 3 and data.shape[-1] == 1:
        data = data[..., 0]
    if data.ndim not in (3, 4):
        raise Error(f"the image has the shape {data.shape}, but must be 3D or 4D", file=file)
    if data.dtype.kind not in "biuf":
        raise Error(f"the image holds values of type {data.dtype}, not real numbers", file=file)
    affine = mni_affine(image, file, convert) if in_mni else _usable_affine(image, file)
    data = data.astype(np.uint8 if data.dtype.kind == "b" else data.dtype.newbyteorder("="), copy=False)
    return nib.Nifti1Image(data, affine, dtype=data.dtype)


def mni_affine(image: Any, file: str | None, convert: bool = True) -> Any:
    """The affine from a nibabel image's voxels to MNI space, by what its header says of its space."""
    from probdb.voxels.geometry.talairach import talairach_affine_to_mni

    affine = _usable_affine(image, file)
    if not _has_place(image):
        raise Error(
            "its header gives it no place in any space (in NIfTI, sform_code and qform_code are both 0; in "
            "Analyze, there is no origin), so neither its origin nor its left side is known",
            file=file,
            hint="Get a copy with its header, or save it with the affine of its template.",
        )
    if not _is_talairach(image):
        return affine
    if image.shape[:3] in _MNI_SHAPES:
        message = "its header says that it is in Talairach space, but it has the shape of an MNI template"
        raise Error(message, file=file, hint=_MARK_AS_MNI)
    if not convert:
        raise Error("it is marked as Talairach space, but must be in MNI space", file=file, hint=_MARK_AS_MNI)
    warn(f"{file or 'The image'} is marked as Talairach space, and was moved to MNI space. {_MARK_AS_MNI}")
    return talairach_affine_to_mni(affine)


def _usable_affine(image: Any, file: str | None) -> Any:
    import numpy as np

    affine = image.affine
    if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise Error("the image has no usable affine, so its voxels have no place in mm", file=file)
    return affine


def _has_place(image: Any) -> bool:
    """For a header that gives none, nibabel makes up an affine that is mirrored and centred."""
    import nibabel as nib
    import numpy as np

    header = image.header
    if isinstance(header, nib.Nifti1Header):
        stated = header["sform_code"] or header["qform_code"]
    elif isinstance(header, nib.AnalyzeHeader):
        stated = "origin" in header and header["origin"][:3].any()
    else:
        return True
    return bool(stated) or not np.allclose(image.affine, header.get_base_affine())


def _is_talairach(image: Any) -> bool:
    import nibabel as nib

    header = image.header
    return (
        isinstance(header, nib.Nifti1Header)
        and (header["sform_code"] or header["qform_code"]) == _TALAIRACH_CODE
    )
