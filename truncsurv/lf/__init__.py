"""Luminosity and mass functions. The estimators are in one folder, and what they share in another."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
