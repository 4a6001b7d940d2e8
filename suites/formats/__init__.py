"""The forms in which tasks are written."""
