"""Sandboxes, and the backends that open them."""
