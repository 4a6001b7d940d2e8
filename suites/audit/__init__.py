"""Contamination checks that need no model and no container."""
