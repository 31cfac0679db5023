"""A catalog as rank tests see it: the objects of each sky, compared among themselves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import Array
from .._kernels.comparable_pairs import PairSum
from .._kernels.truncated_pairs import Truncated
from .catalog import Catalog

type Brightening = Callable[[Array], Array]
"""How many dex brighter evolution makes an object at each depth."""


class Stratum(NamedTuple):
    rows: Array
    objects: Truncated
    per_dex: float


class Comparable:
    def __init__(self, catalog: Catalog) -> None:
        self.size = catalog.objects.z.size
        self.strata = []
        for sky in catalog.skies:
            firsts = np.cumsum([0, *(part.rows.size for part in sky.parts[:-1])])
            usable, objects = zip(*(part.comparable for part in sky.parts), strict=True)
            places = np.concatenate([rows + first for rows, first in zip(usable, firsts, strict=True)])
            together = objects[0] if len(objects) == 1 else Truncated(*map(np.concatenate, zip(*objects, strict=True)))
            if places.size > 1:
                self.strata.append(Stratum(np.arange(self.size)[sky.rows][places], together, sky.per_dex))

    def pair_sum(self, brightening: Brightening | None = None, among: Array | None = None) -> PairSum:
        """The Efron-Petrosian sum of brightness against depth, with evolution removed; of the objects ``among``."""
        sums = np.zeros(3)
        by_row = np.zeros(self.size)
        for rows, objects, per_dex in self.strata:
            if among is not None:
                objects = objects.take(np.flatnonzero(among[rows]))
                rows = rows[among[rows]]
            found = objects.pair_sum(0.0 if brightening is None else per_dex * brightening(objects.z))
            sums += found[:3]
            by_row[rows] = found.by_row
        total, variance, pairs = sums.tolist()
        return PairSum(total, variance, pairs, by_row)
