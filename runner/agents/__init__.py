"""Agents, and the variants that set them up."""
