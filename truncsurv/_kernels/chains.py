"""Convergence diagnostics of Markov chains (Vehtari et al. 2021). Draws have the shape (chains, draws)."""

import numpy as np
from scipy.special import ndtri

from . import Array


def _split_scores(draws: Array) -> Array:
    """The halves of each chain, as normal scores of their pooled ranks, so that heavy tails do no harm."""
    half = draws.shape[1] // 2
    halves = np.vstack((draws[:, :half], draws[:, -half:]))
    _, index, counts = np.unique(halves, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / halves.size)[index].reshape(halves.shape)


def r_hat(draws: Array) -> float:
    """The spread of all the chains over the spread within them, in location or in scale: near 1 once they mix."""
    ratios = []
    for scores in map(_split_scores, (draws, np.abs(draws - np.median(draws)))):
        within = scores.var(axis=1, ddof=1).mean()
        ratios.append(1 - 1 / scores.shape[1] + scores.mean(axis=1).var(ddof=1) / within if within else np.inf)
    return float(np.sqrt(max(ratios)))


def effective_size(draws: Array) -> float:
    """The number of independent draws that would fix the median as well, by Geyer's initial monotone sequence."""
    scores = _split_scores(draws)
    length = scores.shape[1]
    power = np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:length] / length
    total = covariance[0] + scores.mean(axis=1).var(ddof=1)
    if not total:
        return 0.0
    correlation = 1 - (covariance[0] - covariance) / total
    pairs = np.maximum(np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)), 0)
    return float(scores.size / max(2 * pairs.sum() - 1, 1 / np.log10(scores.size)))
