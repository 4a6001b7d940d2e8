"""Building a suite of your own: cases, their checks and judges, and tasks mined from git."""

import lazy_loader

# Every run loads this package's suite format, and must not pay for the rest of its imports.
__getattr__ = lazy_loader.attach(__name__, ["cases"])[0]
