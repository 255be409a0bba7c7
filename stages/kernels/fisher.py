"""Fisher's criterion for single features."""

from haartrack.values import Floats


def fisher_ratio(gap: Floats, positive_scatter: Floats, negative_scatter: Floats) -> Floats:
    """R = |v̄⁺ − v̄⁻|² / (S⁺ + S⁻), eq. 2 of Wang et al., where `gap` is v̄⁺ − v̄⁻. A constant feature gets 0."""
    ratio: Floats = gap * gap / (positive_scatter + negative_scatter + 1e-12)
    return ratio
