"""Runs and grades Harbor tasks, whose tests look at a live machine."""
