"""Sandboxes as pods."""
