"""Which entry of a labels file belongs to which region of an image."""

import re

from probdb.data_loaders.atlases.atlas_image import Sample
from probdb.data_loaders.atlases.labels_table import Labels
from probdb.errors import Error

_BACKGROUND = re.compile(
    r"(background|unknown|unclassified|unlabell?ed|undefined|none|clear label|outside|bg)(\W.*)?|[\W0]*",
    re.IGNORECASE,
)
_WRONG_FILE = "Is it the labels file of this image?"


def match_entries(labels: Labels, sample: Sample) -> tuple[dict[int, int], list[str]]:
    """The position in `labels` of each label that it names, and warnings of what had to be assumed."""
    if sample.soft:
        return _match_volumes(labels, len(sample.image_labels)), []
    if not labels.numberings:
        return _match_list(labels, sample.image_labels), []
    return _match_numbers(labels, sample.image_labels)


def _match_numbers(labels: Labels, values: list[int]) -> tuple[dict[int, int], list[str]]:
    present, warnings = set(values), []
    numbers = max(labels.numberings, key=lambda numbers: len(present.intersection(numbers)))
    if _counts_regions_from_zero(labels, numbers) and max(values) == len(numbers):
        numbers = [number + 1 for number in numbers]
        warnings.append("The labels file counts regions from 0 and the image from 1, so 1 was added to each.")
    elif _counts_regions_from_zero(labels, numbers):
        name = labels.names[numbers.index(0)]
        warnings.append(f"The labels file gives {name!r} the number 0, which stands for no region.")
    unnamed = sorted(present.difference(numbers))
    if unnamed:
        problem = (
            f"has no entry for {len(unnamed):,} of the image's {len(values):,} labels, such as {unnamed[0]}"
        )
        if 2 * len(unnamed) >= len(values):
            raise Error(f"it {problem}", file=labels.file, hint=_WRONG_FILE)
        warnings.append(f"The labels file {problem}. Those regions are named by their numbers.")
    return {number: entry for entry, number in enumerate(numbers) if number in present}, warnings


def _match_list(labels: Labels, values: list[int]) -> dict[int, int]:
    entries = _region_entries(labels, {len(values), max(values)})
    if len(entries) == len(values):
        return dict(zip(values, entries, strict=True))
    if len(entries) == max(values):
        return {value: entries[value - 1] for value in values}
    raise Error(
        f"it lists {len(entries):,} names, but the image has {len(values):,} labels, "
        f"from {values[0]} to {values[-1]}",
        file=labels.file,
        hint=f"{_WRONG_FILE} If so, put each region's number before its name.",
    )


def _match_volumes(labels: Labels, count: int) -> dict[int, int]:
    entries = _region_entries(labels, {count})
    if len(entries) != count:
        message = f"it lists {len(entries):,} regions, but the image has {count:,} volumes"
        raise Error(message, file=labels.file, hint=_WRONG_FILE)
    # Numbers that count the volumes, from 0 or 1, give the order. Any others are only codes.
    for numbers in labels.numberings:
        ordered = sorted(entries, key=numbers.__getitem__)
        if numbers[ordered[0]] in (0, 1) and numbers[ordered[-1]] - numbers[ordered[0]] == count - 1:
            return dict(enumerate(ordered, 1))
    return dict(enumerate(entries, 1))


def _region_entries(labels: Labels, expected: set[int]) -> list[int]:
    """All entries, less a first one for the background if the image has no place for it."""
    entries = list(range(len(labels.names)))
    first = min(entries, key=labels.numberings[0].__getitem__) if labels.numberings else 0
    if len(entries) - 1 in expected and _BACKGROUND.fullmatch(labels.names[first]):
        entries.remove(first)
    return entries


def _counts_regions_from_zero(labels: Labels, numbers: list[int]) -> bool:
    counted = sorted(numbers) == list(range(len(numbers)))
    return counted and not _BACKGROUND.fullmatch(labels.names[numbers.index(0)])
