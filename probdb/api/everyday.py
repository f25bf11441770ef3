"""The methods that a local and a remote database share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from probdb.analyses.connection import Connection
from probdb.errors import Error
from probdb.results.result import Result

if TYPE_CHECKING:
    from probdb.analyses.everyday.map_result import MapResult


class EverydayQuestions(Connection):
    """Each question is a Datalog program, so it needs no more than the methods of a `Connection`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def map(self, name: str | None = None, **options: Any) -> "MapResult":
        """The forward and reverse maps of a term, a topic or a `concept`, with evidence and `.clusters`.

        `versus` names a second one to compare it with, in place of all other studies. It may also be a
        point, an image of a mask, or a mapping such as `{"region": "insula"}`.

        Options: source, threshold, radius, min_studies, alpha, prior, negative, strata, min_cluster;
        and permutations, correction, cluster_p and seed for family-wise p-values.
        """
        from probdb.analyses.everyday import questions

        return questions.answer_map(self, questions.map_recipe(self, name, **options))

    def coactivation(self, at: Sequence[float] | None = None, **options: Any) -> "MapResult":
        """What is reported together with a point, a `region` or a `mask`.

        `versus` is a second seed to compare it with: a point, a region's name or an image of a mask.

        Options: atlas, radius, min_studies, alpha, prior, negative, strata, min_cluster;
        and permutations, correction, cluster_p and seed for family-wise p-values.
        """
        from probdb.analyses.everyday import questions

        return questions.answer_map(self, questions.coactivation_recipe(self, at, **options))

    def decode(self, at: Sequence[float] | None = None, **options: Any) -> Result:
        """The terms and topics that go with a point, a `region` or a `mask`.

        `versus` is a second seed to compare it with: a point, a region's name or an image of a mask.

        Options: atlas, source, radius, min_studies, negative, strata;
        and permutations, correction, alpha and seed for family-wise p-values.

        With an `image` (a file or a nibabel image, 3D or 4D) in place of a seed, they are ranked by the
        correlation `r` of their maps with it. Its only options are source and min_studies.
        """
        if (image := options.pop("image", None)) is not None:
            source, least = options.pop("source", None), options.pop("min_studies", 0)
            for name in ["at"] * (at is not None) + [name for name in options if options[name] is not None]:
                raise Error(
                    f"{name} is no option for decoding an image", hint="It has source and min_studies."
                )
            return self._decode_image(image, source, least)
        from probdb.analyses.everyday import questions

        return questions.answer_decode(self, questions.decode_recipe(self, at, **options))

    def add_image(self, name: str, image: Any) -> None:
        """Make a file or a nibabel image a relation (x, y, z, value) on the grid, for this connection only.

        A 4D image gives (volume, x, y, z, value), with volumes counted from 0.
        """
        from probdb.data_loaders.value_images import image_table

        self.add_table(name, image_table(image, self.space.grid()))

    @abstractmethod
    def _decode_image(self, image: Any, source: str | None, min_studies: float) -> Result:
        """The one question that is no Datalog program."""

    def search(self, text: str) -> Result:
        """The terms, topics, regions and networks whose name has the text."""
        from probdb.analyses.everyday import questions

        return questions.answer_search(self, questions.search_recipe(text))
