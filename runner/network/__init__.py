"""Network access for sealed sandboxes, carried through the worker, which decides what passes."""
