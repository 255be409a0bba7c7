"""The two steps of feature selection (section 2.2)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from haartrack.stages.papers.common.haar import CELLS, Kind, dictionary, feature_moments
from haartrack.values import Floats, Ints

BASE = 24  # pixels along the side of the base window
KINDS = (Kind.TWO_DOWN, Kind.THREE_ACROSS, Kind.FOUR)
MIN_AREA = 16  # base pixels
SPACING = BASE // CELLS  # base pixels between the lattice's lines


class Moments(NamedTuple):
    """Each feature's statistics over one class of examples."""

    mean: Floats
    scatter: Floats  # the sum of squared deviations, not their mean


def moments(corners: Floats, features: Ints) -> Moments:
    return Moments(*feature_moments(corners, features))


@cache
def candidates() -> Ints:
    """The features of the three kinds that pass the area filter and lie on the evenly spaced lattice."""
    kinds, rectangles, _, _ = dictionary()
    large = rectangles[:, 2:].prod(axis=1) * SPACING**2 >= MIN_AREA
    return np.flatnonzero(np.isin(kinds, KINDS) & large).astype(np.int32)


def informative(positives: Floats, count: int, random: np.random.Generator) -> Ints:
    """The feature pool F_ori: about `count` candidates, chosen at random in favour of informative ones.

    A candidate is dropped with probability ∝ 1 − E/max E, where E = |v̄⁺| / size is its information measure.
    """
    features = candidates()
    information = np.abs(moments(positives, features).mean) / dictionary().rectangles[features, 2:].prod(
        axis=1
    )
    shortfall = 1 - information / max(information.max(), 1e-9)
    removal = shortfall * (len(features) - count) / shortfall.sum()
    return features.compress(random.random(len(features)) >= removal)


def features_needed(ratios: Floats, threshold: float) -> int:
    """The least M for which the best M Fisher ratios sum to more than T (eq. 3), or else all of them."""
    sums = np.sort(ratios)[::-1].cumsum()
    return min(int(sums.searchsorted(threshold, side="right")) + 1, len(ratios))
