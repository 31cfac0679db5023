"""Objects and the nodes of integrals, as the places at which a likelihood reads a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._kernels import Array
from .lattice import Reading
from .phi_model import PhiModel


@dataclass(frozen=True, eq=False)
class Points:
    """Objects with their weights, or the nodes of an integral with theirs."""

    brightness: Array
    z: Array
    weight: Array
    row: Array | None = None
    """Which depth of a grid each node belongs to."""
    reading: Reading | None = None
    """Where measurements are uncertain, what stands in for the model at these places."""
    pieces: Sequence[Points] = ()
    """What these were joined from: the points of each field, or of each slice."""

    @classmethod
    def joined(cls, pieces: Sequence[Points]) -> Points:
        if len(pieces) == 1:
            return pieces[0]
        brightness, z, weight = (
            np.concatenate([getattr(each, name) for each in pieces]) for name in ("brightness", "z", "weight")
        )
        rows = [each.row for each in pieces if each.row is not None]
        return cls(brightness, z, weight, np.concatenate(rows) if rows else None, None, pieces)

    @property
    def piece_index(self) -> Array:
        sizes = [each.z.size for each in self.pieces or [self]]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _is_read_in_pieces(self) -> bool:
        return any(each.reading for each in self.pieces)

    def times(self, factor: Array | float) -> Points:
        return replace(self, weight=self.weight * factor)

    def log_phi(self, model: PhiModel, point: Array) -> Array:
        if self._is_read_in_pieces:
            return np.concatenate([each.log_phi(model, point) for each in self.pieces])
        if self.reading is not None:
            return self.reading.log_phi(model, point)
        return model.log_phi(point, self.brightness, self.z)

    def with_gradient(self, model: PhiModel, point: Array) -> tuple[Array, Array]:
        if self._is_read_in_pieces:
            values, gradients = zip(*(each.with_gradient(model, point) for each in self.pieces), strict=True)
            return np.concatenate(values), np.hstack(gradients)
        if self.reading is not None:
            return self.reading.with_gradient(model, point)
        return model.with_gradient(point, self.brightness, self.z)
