"""The driver's side of a run: what is left to do, in what order, and recording it."""
