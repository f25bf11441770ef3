"""How many subsamples to draw, and how."""

from dataclasses import dataclass
from numbers import Real

from probdb.errors import Error, LimitError
from probdb.question import whole_number

_MOST_SUBSAMPLES = 100_000


@dataclass(frozen=True)
class Sampling:
    subsamples: int
    fraction: float = 0.5
    seed: int = 0


def sampling_of(subsamples: int | None, fraction: float | None, seed: int | None) -> Sampling | None:
    """The options as a user gave them, checked."""
    if subsamples is None:
        hint = "Ask for some with --subsamples 1000 (subsamples=1000 in Python), or leave it out."
        if fraction is not None:
            raise Error("a fraction has no effect without subsamples", hint=hint)
        if seed is not None:
            raise Error("a seed has no effect without subsamples, permutations or worlds", hint=hint)
        return None
    fraction = Sampling.fraction if fraction is None else fraction
    if not isinstance(fraction, Real) or not 0 < fraction < 1:
        raise Error(f"the fraction of studies must be a number above 0 and below 1, not {fraction!r}")
    if (count := whole_number("the number of subsamples", subsamples, least=2)) > _MOST_SUBSAMPLES:
        raise LimitError(
            f"{count:,} subsamples are more than the limit of {_MOST_SUBSAMPLES:,}",
            hint="1,000 are enough for a 95% interval.",
        )
    return Sampling(
        count, float(fraction), whole_number("the seed", Sampling.seed if seed is None else seed, least=0)
    )
