"""Agents that are programs of their own, run inside the sandbox."""
