"""`probdb map` against NiMARE's MKDAChi2 on the same peaks and spheres, and MKDA against its MKDADensity.

python benchmarks/map_agreement.py agree DB TERM NIMARE_PYTHON
python benchmarks/map_agreement.py mkda SLEUTH_FILE MASK NIMARE_PYTHON
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

RADIUS = 10
# NiMARE's sphere holds the voxels at exactly its radius, and probdb's doesn't.
CLOSED_RADIUS = RADIUS + 1e-6
PEER_MAPS = {
    "prob": "prob_desc-AgF",
    "prob_otherwise": "prob_desc-AgU",
    "prob_reverse": "prob_desc-FgA",
    "posterior": "prob_desc-FgA_prior",
    "uniformity": "z_desc-uniformity",
}


def agree(database: str, term: str, peer_python: str) -> dict[str, float]:
    """The largest difference of each column over all voxels, and of the number of voxels."""
    import probdb

    with probdb.connect(database) as db, tempfile.TemporaryDirectory() as scratch:
        folder, grid = Path(scratch), db.store.snapshot().grid
        result = db.map(term, radius=CLOSED_RADIUS, min_studies=0)
        about = db.query(result.provenance["program"], result.provenance["parameters"], relation="About")
        peaks = db.sql("FROM reported_peaks").to_pandas().groupby("study")
        studies = {study: rows[["x", "y", "z"]].to_dict("list") for study, rows in peaks}
        (folder / "input.json").write_text(json.dumps([studies, about.to_arrow()[0].to_pylist()]))
        nib.save(grid.image(grid.mask), folder / "mask.nii")
        subprocess.run([peer_python, __file__, "peer", scratch], check=True)
        ours = result.to_pandas()
        voxels = tuple(grid.indices(ours[["x", "y", "z"]].to_numpy()).T)
        with np.load(folder / "maps.npz") as maps:
            differences = {name: float(np.abs(ours[name] - maps[name][voxels]).max()) for name in maps}
            differences["uniformity"] /= ours["uniformity"].max()  # NiMARE's z scores have seven digits
            return {**differences, "voxels": len(ours) - int(np.count_nonzero(maps["count_event"]))}


def peer(folder: Path) -> None:
    """Runs in NiMARE's environment."""
    from nimare.dataset import Dataset
    from nimare.meta.cbma import MKDAChi2

    studies, about = json.loads((folder / "input.json").read_text())
    mask = nib.load(folder / "mask.nii")
    groups = [set(about), set(studies) - set(about)]
    datasets = [
        Dataset(
            {name: {"contrasts": {"1": {"coords": {"space": "MNI", **studies[name]}}}} for name in group},
            target="mni152_2mm",
            mask=mask,
        )
        for group in groups
    ]
    fitted = MKDAChi2(kernel__r=RADIUS, generate_description=False).fit(*datasets)
    maps = {name: fitted.get_map(theirs).get_fdata() for name, theirs in PEER_MAPS.items()}
    maps["count_both"] = np.rint(maps["prob"] * len(groups[0]))
    maps["count_event"] = np.rint(fitted.get_map("prob_desc-A").get_fdata() * len(studies))
    np.savez(folder / "maps.npz", **maps)


def mkda(foci: str, mask: str, peer_python: str) -> float:
    """The largest difference of the counts of experiments."""
    import probdb

    ours = probdb.ale(foci, mask=mask, kernel="sphere", correction="fdr").image("ale").get_fdata()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([peer_python, __file__, "peer-mkda", foci, mask, f"{scratch}/counts.npy"], check=True)
        return float(np.abs(ours - np.load(f"{scratch}/counts.npy")).max())


def peer_mkda(foci: str, mask: str, output: str) -> None:
    """Runs in NiMARE's environment."""
    from nimare.meta.cbma import MKDADensity
    from nimare.studyset import Studyset

    fitted = MKDADensity(generate_description=False).fit(Studyset.from_sleuth(foci, mask=mask))
    np.save(output, fitted.get_map("stat").get_fdata())


def main() -> None:
    match sys.argv[1:]:
        case ["peer", folder]:
            peer(Path(folder))
        case ["agree", database, term, peer_python]:
            differences = agree(database, term, peer_python)
            print(json.dumps(differences))
            sys.exit(not all(abs(difference) < 1e-6 for difference in differences.values()))
        case ["peer-mkda", foci, mask, output]:
            peer_mkda(foci, mask, output)
        case ["mkda", foci, mask, peer_python]:
            print(json.dumps({"count": (difference := mkda(foci, mask, peer_python))}))
            sys.exit(difference > 1e-6)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
