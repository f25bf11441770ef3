"""A fetched anatomy lies among the downloads as plain files, where an ALE without a database finds it too."""

from pathlib import Path

from probdb import settings

HARVARD_OXFORD, BRODMANN = "harvard-oxford-anatomy", "brodmann"


def anatomy_files(name: str) -> tuple[Path, Path]:
    """Where the image and the labels file belong."""
    folder = settings.downloads_folder() / "anatomy"
    return folder / f"{name}.nii.gz", folder / f"{name}.tsv"


def is_fetched(name: str) -> bool:
    return all(file.is_file() for file in anatomy_files(name))
