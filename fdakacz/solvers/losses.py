"""The four losses, as functions of a margin m = z·w and a target y.

=============== ================== =====================================
loss            ℓ(m)               conjugate ℓ*(α), with p = −yα
=============== ================== =====================================
squared         (m − y)²/2         α²/2 + yα
hinge           (1 − ym)₊          −p, for 0 ≤ p ≤ 1
squared_hinge   (1 − ym)₊²/2       p²/2 − p, for 0 ≤ p
logistic        log(1 + exp(−ym))  p log p + (1 − p)log(1 − p)
=============== ================== =====================================

A threshold τ adds τ|α| to the conjugate. That makes the squared loss ignore errors up to τ, and credits a
classifier with τ of margin.
"""

import math

import numpy as np

from fdakacz.arrays.compiled import compiled

LOSSES = ("squared", "hinge", "squared_hinge", "logistic")

# Compiled loops know a loss by its place in LOSSES, so that one compilation serves all four.
SQUARED, HINGE, SQUARED_HINGE, LOGISTIC = range(4)


@compiled
def best_dual(loss: int, margin: float, y: float, threshold: float, centre: float, stiffness: float) -> float:
    """Return the α that maximizes αm − ℓ*(α) − stiffness·(α − centre)²/2.

    Without stiffness that is the derivative ℓ′(m). With it, it is a step of dual coordinate ascent.
    """
    if loss == SQUARED:
        pull = margin - y + stiffness * centre
        return math.copysign(max(abs(pull) - threshold, 0.0), pull) / (1 + stiffness)
    pull = -y * (margin + stiffness * centre) - threshold
    if loss == LOGISTIC:
        return -y * _logistic_root(pull, stiffness, -y * margin - threshold)
    if 1 + pull <= 0:
        return 0.0
    if loss == SQUARED_HINGE:
        return -y * (1 + pull) / (1 + stiffness)
    return -y if 1 + pull >= stiffness else -y * (1 + pull) / stiffness


@compiled
def _logistic_root(pull: float, stiffness: float, guess: float) -> float:
    """Return p = 1/(1 + exp(−t)) at the root of t + stiffness·p = pull, from a guess at t.

    The left side is convex for t ≤ 0, so Newton's method cannot fail there. A positive root is mirrored.
    """
    mirrored = pull > stiffness / 2
    if mirrored:
        pull, guess = stiffness - pull, -guess
    logit, step = min(guess, 0.0), 1.0
    p = slope = 0.0
    while abs(step) > 1e-6:  # The last step, made in p, squares this error.
        odds = math.exp(logit)
        p = odds / (1 + odds)
        slope = p * (1 - p)
        step = min((pull - logit - stiffness * p) / (1 + stiffness * slope), -logit)
        logit += step
    p += slope * step
    return 1 - p if mirrored else p


@compiled
def best_duals(
    loss: int,
    margins: np.ndarray,
    targets: np.ndarray,
    threshold: float,
    centres: np.ndarray,
    stiffness: float,
) -> np.ndarray:
    """Return :func:`best_dual` for every row."""
    duals = np.empty(len(margins))
    for i in range(len(margins)):
        duals[i] = best_dual(loss, margins[i], targets[i], threshold, centres[i], stiffness)
    return duals


def curvatures(loss: int, duals: np.ndarray, stiffness: float) -> np.ndarray:
    """Return the derivative of :func:`best_dual` in the margin, from its values."""
    p = np.abs(duals)
    if loss == LOGISTIC:
        return p * (1 - p) / (1 + stiffness * p * (1 - p))
    if loss == HINGE:
        return ((p > 0) & (p < 1)) / stiffness
    return (p > 0) / (1 + stiffness)


def values(loss: int, margins: np.ndarray, targets: np.ndarray, threshold: float) -> np.ndarray:
    """Return ℓ(m) for every row."""
    if loss == SQUARED:
        return np.maximum(np.abs(margins - targets) - threshold, 0) ** 2 / 2
    credit = targets * margins + threshold
    if loss == LOGISTIC:
        return np.maximum(-credit, 0) + np.log1p(np.exp(-np.abs(credit)))
    shortfall = np.maximum(1 - credit, 0)
    return shortfall if loss == HINGE else shortfall**2 / 2


def conjugates(loss: int, duals: np.ndarray, targets: np.ndarray, threshold: float) -> np.ndarray:
    """Return ℓ*(α) for every row, given duals at which it is finite."""
    p = np.abs(duals)
    if loss == LOGISTIC:
        tiny = np.finfo(float).tiny
        return p * (np.log(p + tiny) + threshold) + (1 - p) * np.log(1 - p + tiny)
    return duals * targets + threshold * p + (loss != HINGE) * p**2 / 2


def feasible(loss: int, duals: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the nearest duals at which the conjugate is finite."""
    if loss == SQUARED:
        return duals
    return -targets * np.clip(-targets * duals, 0, np.inf if loss == SQUARED_HINGE else 1)
