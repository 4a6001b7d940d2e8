"""Reaching a model: which one, in which API, at what price, and whose fault it is if it fails."""
