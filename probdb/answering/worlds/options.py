"""How many worlds to sample."""

from dataclasses import dataclass

from probdb.errors import Error, LimitError
from probdb.question import Question, whole_number

_MOST_WORLDS = 100_000_000


@dataclass(frozen=True)
class Worlds:
    worlds: int
    seed: int


def worlds_of(question: Question) -> Worlds | None:
    """The options as a user gave them, checked."""
    if question.worlds is None:
        return None
    if question.subsamples is not None or question.is_permuted:
        hint = "Leave one of them out: those need exact probabilities."
        raise Error("worlds can't be combined with subsamples or permutations", hint=hint)
    if (count := whole_number("the number of worlds", question.worlds, least=1)) > _MOST_WORLDS:
        hint = "A million give a probability to within 0.001."
        raise LimitError(f"{count:,} worlds are more than the limit of {_MOST_WORLDS:,}", hint=hint)
    return Worlds(count, whole_number("the seed", 0 if question.seed is None else question.seed, least=0))
