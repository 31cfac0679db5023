"""An astropy model as a function of its free parameters."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError

_WORKING_COPY = threading.RLock()
"""Held while a model is set to some values, since samplers may evaluate it from several threads."""


class FreeModel:
    """A copy of a model, with the ``names``, ``start``, ``units`` and ``bounds`` of what is neither fixed nor tied."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, type) or not hasattr(model, "param_names"):
            raise InputError(
                "The model must be an astropy model with its starting values, such as PowerLaw1D(). Wrap a function "
                "with astropy.modeling.custom_model."
            )
        self.names = [name for name in model.param_names if not (model.fixed[name] or model.tied[name])]
        if not self.names or len(model.parameters) != len(model.param_names):
            raise InputError("The model needs at least one free parameter, and one number for each.")
        self._model = model.copy()
        self._free = [model.param_names.index(name) for name in self.names]
        self._every = model.parameters.copy()
        self._ties = {name: tie for name, tie in model.tied.items() if tie}
        self.units = [getattr(model, name).unit for name in self.names]
        low, high = np.array([model.bounds[name] for name in self.names], dtype=float).T
        self.bounds = np.where(np.isnan([low, high]), [[-np.inf], [np.inf]], [low, high])
        for name, (least, most) in zip(self.names, self.bounds.T, strict=True):
            if least >= most:
                raise InputError(f"The bounds of {name} leave it no room. To hold it, set its fixed to True.")
        self.start = np.clip(self._every[self._free], *self.bounds)

    @contextmanager
    def set_to(self, values: Array) -> Iterator[Any]:
        """The working copy, for use within the block only."""
        every = self._every.copy()
        every[self._free] = values
        with _WORKING_COPY:
            self._model.parameters = every
            for name, tie in self._ties.items():
                getattr(self._model, name).value = tie(self._model)
            yield self._model

    def copy_at(self, values: Array) -> Any:
        with self.set_to(values) as model:
            return model.copy()
