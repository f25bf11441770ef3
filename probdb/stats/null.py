"""The null distribution of the summed scores: one independent draw from each experiment's histogram.

An FFT convolves quickly but resolves only the bulk of a distribution. So each histogram is tilted by
exp(tilt · bin), which moves the bulk of the sum to any part of the tail, and the tilt is taken out again
in log space. A few tilts cover the whole tail, however small p gets.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats

_LOG_RESOLVED = math.log(1e-9)  # an FFT's noise is near 1e-16 of the total
_LOG_ALIASED = 37.0  # exp(−37) of the total may lie outside the window


def log_survival(histograms: Sequence[Floats], top: int, log_p: float) -> Floats:
    """ln P(sum ≥ bin) for each bin up to `top`, and on until it is below `log_p` or no higher sum exists."""
    largest = sum(len(histogram) - 1 for histogram in histograms)
    logs = np.full((len(histograms), max(map(len, histograms))), -np.inf)
    with np.errstate(divide="ignore"):
        for row, histogram in zip(logs, histograms, strict=True):
            row[: len(histogram)] = np.log(histogram)

    known, tilt = np.zeros(1), 0.0
    while len(known) <= largest and (len(known) <= top or known[-1] >= log_p):
        if len(known) > 1:
            tilt = _tilt_towards(logs, len(known), largest, tilt)
        known = np.concatenate([known, _resolve_from(len(known), logs, histograms, tilt)])
    # Rounding the sum can give a little more than the sum of the rounded scores ever does.
    return np.minimum.accumulate(np.pad(known, (0, max(0, top + 1 - len(known))), "edge"))


def _tilted(logs: Floats, tilt: float) -> tuple[Floats, float, float, float]:
    """The tilted histograms, the log of the factor that they lost, and their sum's mean and variance."""
    bins = np.arange(logs.shape[1], dtype=float)
    shares = logs + tilt * bins
    highest = shares.max(axis=1, keepdims=True)
    np.exp(shares - highest, out=shares)
    totals = shares.sum(axis=1, keepdims=True)
    shares /= totals
    means = np.einsum("eb,b", shares, bins)
    variance = max(0.0, (np.einsum("eb,b", shares, bins**2) - means**2).sum())
    return shares, float((highest + np.log(totals)).sum()), float(means.sum()), variance


def _tilt_towards(logs: Floats, start: int, largest: int, low: float) -> float:
    """A tilt that puts `start` one to three standard deviations below the mean."""
    high, tilt = math.inf, low
    for _ in range(100):
        _, _, mean, variance = _tilted(logs, tilt)
        deviation = math.sqrt(variance)
        if mean > start + 3 * deviation:
            high = tilt
        elif mean < min(start + deviation, largest - 0.5):
            low = tilt
        else:
            break
        newton = tilt + (start + 2 * deviation - mean) / max(variance, 1e-9)
        tilt = newton if low < newton < min(high, 2 * low + 1e-3) else min((low + high) / 2, 2 * low + 1e-3)
    return tilt


def _resolve_from(start: int, logs: Floats, histograms: Sequence[Floats], tilt: float) -> Floats:
    """ln P(sum ≥ bin) from the bin `start` on, as far as this tilt resolves it."""
    shares, log_scale, mean, variance = _tilted(logs, tilt)
    parts = [row[: len(histogram)] for row, histogram in zip(shares, histograms, strict=True)]
    # Bernstein's inequality bounds the sum, so a circular convolution of this window is enough.
    reach = math.sqrt(2 * _LOG_ALIASED * variance) + 2 / 3 * _LOG_ALIASED * logs.shape[1]
    first, stop = max(0, min(start, int(mean - reach))), min(_support(parts), int(mean + reach) + 1)
    size = _fft_size(stop - first)
    bins = np.arange(start, stop)
    density = np.fft.irfft(_spectrum(parts, size), size)[bins % size]
    terms = np.log(np.maximum(density, 1e-300)) - tilt * bins
    tail: Floats = np.logaddexp.accumulate(terms[::-1])[::-1]
    resolved = np.flatnonzero(tail + tilt * bins > _LOG_RESOLVED)
    return tail[: resolved.max(initial=0) + 1] + log_scale


def _spectrum(parts: list[Floats], size: int) -> NDArray[np.complex128]:
    """The transform of the parts' convolution. Small groups are convolved first, with short transforms."""
    if len(parts) == 1:
        return np.fft.rfft(parts[0], size)
    own = _fft_size(_support(parts))
    if own < size // 2:
        return np.fft.rfft(np.fft.irfft(_spectrum(parts, own), own), size)
    product = np.ones(size // 2 + 1, complex)
    for offset in range(min(4, len(parts))):
        product *= _spectrum(parts[offset::4], size)
    return product


def _support(parts: list[Floats]) -> int:
    return sum(len(part) - 1 for part in parts) + 1


def _fft_size(length: int) -> int:
    return min(factor << ((length - 1) // factor).bit_length() for factor in (2, 3, 5))
