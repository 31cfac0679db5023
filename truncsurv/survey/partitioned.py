"""A catalog that is too large for memory, and is reduced one partition at a time."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from .._kernels.truncated_pairs import Truncated
from ..errors import InputError
from ..results.progress import bar_options, progress_bar
from .catalog import Catalog, refuse_gap

type Reducer = Callable[[Catalog], Array]
CHECKED_ROWS = 2000
PILOT_ROWS = 200_000
"""Under limits of the objects' own, this many rows show what is typical and where the catalog is complete."""


class _Reduced(NamedTuple):
    sums: Array
    tallies: dict[str, int]
    extremes: tuple[float, float]
    some: Truncated
    """A few of the objects, to check the limit on. One partition alone might hold only bright ones."""


def _reduce_partition(frame: Any, number: int, observe: Callable[[Any], Catalog], reducer: Reducer) -> _Reduced:
    try:
        catalog = observe(frame)
    except InputError as error:
        raise InputError(f"In partition {number}: {error}") from None
    objects = catalog.parts[0].comparable[1]
    some = objects.take(np.arange(0, objects.z.size, objects.z.size // CHECKED_ROWS + 1))
    return _Reduced(reducer(catalog), catalog.tallies, catalog.extremes, some)


def _compute(tasks: list[Any]) -> list[Any]:
    import dask
    from tqdm.dask import TqdmCallback

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:
        with TqdmCallback(**bar_options("Partitions")):
            return list(dask.compute(*tasks))
    return [future.result() for future in progress_bar("Partitions", items=client.compute(tasks))]


def _evenly_spaced(frame: Any, most: int) -> Any:
    return frame.iloc[:: max(-(-len(frame) // most), 1)]


def _nothing(_: Catalog) -> Array:
    return np.zeros(1)


class PartitionedCatalog(Catalog):
    """What `Survey.observe` returns for a Dask DataFrame. It holds no rows.

    `truncsurv.lf.vmax`, `truncsurv.lf.page_carrera` and `truncsurv.lf.v_over_vmax` read it in one pass, on the
    current Dask client if there is one. The other methods need `compute`.
    """

    _frame: Any
    _observe: Callable[[Any], Catalog]
    _pilot: Catalog
    is_partitioned = True

    @classmethod
    def of(cls, frame: Any, observe: Callable[[Any], Catalog], needs_pilot: bool) -> PartitionedCatalog:
        rows = frame._meta
        if needs_pilot:
            rows = frame.map_partitions(_evenly_spaced, max(PILOT_ROWS // frame.npartitions, 1)).compute()
        pilot = observe(rows)
        catalog = cls(pilot.parts, pilot.scale, pilot.counts_luminosity)
        catalog.__dict__.update(_frame=frame, _observe=observe, _pilot=pilot)
        return catalog

    def summed(self, reducer: Reducer) -> Array:
        import dask

        observe = dask.delayed(self._observe, traverse=False)
        reduce = dask.delayed(reducer, traverse=False)
        partitions = enumerate(self._frame.to_delayed())
        parts = _compute(
            [dask.delayed(_reduce_partition)(part, number, observe, reduce) for number, part in partitions]
        )
        tallies = Counter[str]({"": 0})
        for part in parts:
            tallies.update(part.tallies)
        extremes = min(part.extremes[0] for part in parts), max(part.extremes[1] for part in parts)
        some = Truncated(*map(np.concatenate, zip(*(part.some for part in parts), strict=True)))
        refuse_gap(some.gap_to_limit(self.fields[0].per_dex), self.space)
        whole = _Reduced(np.sum([part.sums for part in parts], axis=0), dict(tallies), extremes, some)
        self.__dict__["_whole"] = whole
        return whole.sums

    @cached_property
    def _whole(self) -> _Reduced:
        self.summed(_nothing)
        return self.__dict__["_whole"]

    @property
    def tallies(self) -> dict[str, int]:
        return self._whole.tallies

    @property
    def extremes(self) -> tuple[float, float]:
        return self._whole.extremes

    @cached_property
    def representative(self) -> Catalog:
        return self._pilot

    def __len__(self) -> int:
        return self.tallies[""]

    def compute(self) -> Catalog:
        """The same catalog, in memory."""
        return self._observe(self._frame.compute())

    def _refuse(self, *_: Any) -> Any:
        raise InputError(
            "This needs all the rows at once, and the catalog is a Dask DataFrame. Use vmax, page_carrera or "
            "v_over_vmax, which work one partition at a time, or load it with catalog.compute()."
        )

    objects = excluded = rows = data = property(_refuse)
    __and__ = __rand__ = __getitem__ = _refuse
