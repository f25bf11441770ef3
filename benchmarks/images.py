"""Decoding an image beside NiMARE, which decodes it against 50 topics; and dividing a region.

As a script, it decodes one image on a database and prints the seconds. As for NiMARE, they leave out imports.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module

from harness import DATA, Row, Timing, command, database, fresh, median_of, peer, process, reported, timed

IMAGE = DATA / "gingerale" / "finger_tapping_38_ALE.nii.gz"
NIMARE = "NiMARE, 50 topics"


def images() -> Iterator[Row]:
    def decoded(folder: object) -> Timing:
        return reported(process(sys.executable, __file__, folder))

    def new(corpus: str) -> object:
        return shutil.copytree(database(corpus), fresh("decoded"))

    nimare = peer("nimare", "decode_image")[0]
    firsts = (decoded(new("neurosynth")) for _ in range(4))  # the warm-up compiles the kernels
    yield Row("The first image, against 50 topics", median_of(firsts), NIMARE, nimare, 40, 1500)
    terms = new("neuroquery")
    yield Row("The first image, against NeuroQuery's terms", decoded(terms), NIMARE, nimare, 1)
    yield Row(
        "A later image, against those", median_of(decoded(terms) for _ in range(4)), NIMARE, nimare, 100
    )
    divided = command(
        "parcellate", database("neurosynth"), "--region", "RH_SalVentAttnB_3", "-o", fresh("parts")
    )
    yield Row("`probdb parcellate` of a parcel, 2 to 6 parts", divided)


if __name__ == "__main__":
    import probdb

    for module in ("nibabel", "probdb.analyses.images.decoding", "probdb.analyses.images.association_maps"):
        import_module(module)
    with probdb.connect(sys.argv[1]) as db:
        print(json.dumps({"seconds": timed(lambda: db.decode(image=IMAGE)).seconds}))
