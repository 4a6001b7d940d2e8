"""A benchmark runner for coding agents whose numbers can be believed."""

__version__ = "0.1.0"
