"""A benchmark runner for coding agents whose numbers can be believed."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use, so that `fairtrial --help` loads none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
