"""Published atlases through nilearn's fetchers, each as an image in MNI space and its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import requests

from probdb.data_loaders.atlases.labels import read_labels, schaefer_networks
from probdb.data_loaders.atlases.labels_table import Labels
from probdb.data_loaders.download import cache_folder, download_failed
from probdb.errors import Error
from probdb.progress import progress
from probdb.voxels.geometry.images import read_image
from probdb.voxels.geometry.talairach import talairach_affine_to_mni

# In the order of Yeo et al. 2011, as the Schaefer atlas abbreviates them.
_YEO_7 = ["Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"]


@dataclass(frozen=True)
class PublishedAtlas:
    """`fetch` takes nilearn.datasets and its fetchers' options. `mirror` names the option for one, if any."""

    credit: str
    fetch: Callable[..., tuple[Any, Labels]]
    mirror: Callable[[str], dict[str, str]] | None = None


def download_atlas(name: str, mirror: str | None) -> tuple[Any, Labels]:
    """The image, or its path, and the labels of one of ATLASES."""
    from nilearn import datasets

    atlas = ATLASES[name]
    options: dict[str, Any] = {"verbose": 0}
    if mirror and atlas.mirror:
        options |= {"data_dir": cache_folder(mirror), **atlas.mirror(mirror)}
    by_hand = "get its image and labels in another way, and run: probdb load DB atlas IMAGE --labels FILE"
    try:
        with progress(name, None):
            return atlas.fetch(datasets, **options)
    except requests.RequestException as error:
        raise download_failed(name, error, by_hand) from error
    except Error:
        raise
    except Exception as error:  # nilearn passes on whatever its parsers make of a damaged file
        folder = options.get("data_dir") or datasets.get_data_dirs()[0]
        raise Error(
            f"nilearn could not fetch {name}: {str(error).strip()[:300]}",
            hint=f"If a file is damaged, remove its folder from {folder} and try again. Or {by_hand}",
        ) from error


def _difumo(dimension: int, datasets: Any, **options: Any) -> tuple[Any, Labels]:
    maps = Path(datasets.fetch_atlas_difumo(dimension=dimension, resolution_mm=2, **options).maps)
    return maps, read_labels(maps.parent.parent / f"labels_{dimension}_dictionary.csv")


def _schaefer(parcels: int, datasets: Any, **options: Any) -> tuple[Any, Labels]:
    """The parcels are published twice, numbered and named by 7 networks and by 17. Both become schemes."""
    by_7, by_17 = (
        datasets.fetch_atlas_schaefer_2018(n_rois=parcels, yeo_networks=count, resolution_mm=2, **options)
        for count in (7, 17)
    )
    labels, others = _looked_up(by_7), _looked_up(by_17)
    overlap = np.zeros((parcels + 1, parcels + 1), np.int64)
    np.add.at(
        overlap, tuple(np.rint(read_image(one.maps).get_fdata()).astype(int) for one in (by_7, by_17)), 1
    )
    other_name = dict(zip(others.numberings[0], others.names, strict=True))
    names_by_17 = [other_name.get(overlap[number].argmax(), "") for number in labels.numberings[0]]
    return by_7.maps, replace(
        labels, networks=schaefer_networks(labels.names) | schaefer_networks(names_by_17)
    )


def _yeo(count: int, datasets: Any, **options: Any) -> tuple[Any, Labels]:
    atlas = datasets.fetch_atlas_yeo_2011(n_networks=count, thickness="thick", **options)
    labels = _looked_up(atlas)
    if count == len(_YEO_7):
        labels = Labels(_YEO_7, [list(range(1, count + 1))])
    return atlas.maps, replace(labels, networks={f"network{count}": list(labels.names)})


def _harvard_oxford(variant: str, datasets: Any, **options: Any) -> tuple[Any, Labels]:
    atlas = datasets.fetch_atlas_harvard_oxford(variant, **options)
    names = list(atlas.labels)  # "Background" comes first, in the soft atlases too
    return atlas.filename, Labels(names, [list(range(len(names)))], percent_weights=True)


def _talairach(level: str, datasets: Any, **options: Any) -> tuple[Any, Labels]:
    """The atlas is drawn in Talairach space, so it moves to MNI space as Talairach peaks do."""
    atlas = datasets.fetch_atlas_talairach(level, **options)
    image = read_image(atlas.maps, in_mni=False)
    return type(image)(image.dataobj, talairach_affine_to_mni(image.affine), image.header), _looked_up(atlas)


def _looked_up(atlas: Any) -> Labels:
    return Labels([str(name) for name in atlas.lut["name"]], [[int(index) for index in atlas.lut["index"]]])


_DIFUMO = "DiFuMo (Dadi et al. 2020). Licence: unrestricted for non-commercial research."
_SCHAEFER = "Schaefer et al. 2018. Licence: MIT."
_YEO = "Yeo et al. 2011. Licence: MIT."
_HARVARD_OXFORD = (
    "The Harvard-Oxford atlases of FSL. Licence: see https://fsl.fmrib.ox.ac.uk/fsl/docs/#/license"
)
_TALAIRACH = (
    "The Talairach atlas (Lancaster et al. 2000). Licence: none stated; see https://www.talairach.org"
)

ATLASES = {
    **{
        f"difumo{size}": PublishedAtlas(_DIFUMO, partial(_difumo, size)) for size in (64, 128, 256, 512, 1024)
    },
    **{
        f"schaefer{size}": PublishedAtlas(_SCHAEFER, partial(_schaefer, size), lambda url: {"base_url": url})
        for size in range(100, 1001, 100)
    },
    **{
        f"yeo{size}": PublishedAtlas(
            _YEO, partial(_yeo, size), lambda url: {"url": f"{url}Yeo_JNeurophysiol11_MNI152.zip"}
        )
        for size in (7, 17)
    },
    **{
        f"harvard-oxford{part}{kind}": PublishedAtlas(
            _HARVARD_OXFORD, partial(_harvard_oxford, f"{key}-{maps}")
        )
        for part, key in {"": "cort", "-lateral": "cortl", "-subcortical": "sub"}.items()
        for kind, maps in {"": "maxprob-thr25-2mm", "-soft": "prob-2mm"}.items()
    },
    "brodmann": PublishedAtlas(_TALAIRACH, partial(_talairach, "ba")),
    **{
        f"talairach-{level}": PublishedAtlas(_TALAIRACH, partial(_talairach, level))
        for level in ("gyrus", "lobe", "hemisphere", "tissue")
    },
}
