"""Readers of the results that other tools write. None of them imports the tool."""
