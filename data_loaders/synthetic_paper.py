"""A synthetic meta-analysis as a researcher would hold it: a Sleuth file, and a sheet of its studies."""

from pathlib import Path

import numpy as np

from probdb.data_loaders.synthetic_anatomy import PLACES, THEMES
from probdb.voxels.geometry.grid import grey_matter

TASKS = ("emotion", "reward", "memory", "language")
COMMON, WITH_AGE = "anterior_cingulate", "right_parietal"
_YOUNGEST, _OLDEST = 18, 75


def write_synthetic_paper(folder: Path, experiments: int = 80, seed: int = 0) -> None:
    """Write synthetic_foci.txt and synthetic_studies.csv, unless they are there.

    An experiment may report the places of its task and COMMON, and WITH_AGE more often the older its subjects
    are. Its design has no effect.
    """
    random, anywhere = np.random.default_rng(seed), grey_matter().coordinates()
    foci, sheet = ["// Reference=MNI"], ["study,n,task,design,age"]
    for index in range(experiments):
        name, task, older = f"Synthetic {index + 1}", TASKS[index % len(TASKS)], random.random()
        chances = {
            **dict.fromkeys(THEMES[task].places, 0.7),
            COMMON: 0.6,
            WITH_AGE: np.interp(older, [0.3, 0.7], [0, 1]),
        }
        centres = [PLACES[place].centre for place, chance in chances.items() if random.random() < chance]
        points = [
            *(random.normal(centre, 3) for centre in centres),
            *random.choice(anywhere, random.integers(3, 14)),
        ]
        foci += [f"// {name}", *("{:.0f}\t{:.0f}\t{:.0f}".format(*point) for point in points), ""]
        design, age = random.choice(["block", "event"]), _YOUNGEST + older * (_OLDEST - _YOUNGEST)
        sheet.append(f"{name},{random.integers(12, 40)},{task},{design},{age:.1f}")
    folder.mkdir(exist_ok=True)
    for path, lines in ((folder / "synthetic_foci.txt", foci), (folder / "synthetic_studies.csv", sheet)):
        if not path.exists():
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")
