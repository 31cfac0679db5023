"""Statistics for astronomical data with limits (censoring) or from flux-limited surveys (truncation)."""

import lazy_loader

__version__ = "0.3.0"

# The export list is __init__.pyi; each name is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
