"""What is uncertain about the objects of one field."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels import Array

NEGLIGIBLE_DEX = 0.003
"""A root mean square scatter below this moves a knee by 0.00003 dex, so the values count as exact."""
FLOOR = 0.1
"""The share of the flux limit down to which objects exist. Noise lifts some of any flux above the limit, so a steep
function needs an end."""


def scatter_reach(dex: float) -> float:
    """From how far below a limit a normal scatter in dex brings objects: five sigma, and the lean of steep counts."""
    return 5 * dex + 4 * dex**2


@dataclass(frozen=True, eq=False)
class Measurements:
    """Errors and spreads are in brightness. A part that is exact is None."""

    error: Array | None = None
    is_in_flux: bool = False
    """Whether the noise is normal in flux, and ``error`` only its first-order image."""
    depths: Array | None = None
    depth_weights: Array | None = None
    """For each object, the integral over volume of its likelihood in depth times the hat of each of the ``depths``."""
    depth_spread: Array | None = None

    @property
    def is_declared(self) -> bool:
        """Whether the survey's criteria were applied with this noise in mind."""
        return self.is_in_flux or self.depths is not None

    def take(self, rows: Array | slice) -> Measurements:
        names = [name for name in ("error", "depth_weights", "depth_spread") if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def is_negligible(self, per_dex: float) -> bool:
        spreads = [each for each in (self.error, self.depth_spread) if each is not None]
        if not spreads[0].size:
            return False
        return bool(sum(np.mean(each**2) for each in spreads) < (NEGLIGIBLE_DEX * per_dex) ** 2)


def lattice_depths(near: float, far: float) -> Array:
    """Half even in z and half in log z, and close enough that luminosities differ by about 0.03 dex between them."""
    count = 96
    fine = np.geomspace(near, far, 2000)
    return np.interp(np.linspace(0, 2, count), np.linspace(0, 1, fine.size) + (fine - near) / (far - near), fine)
