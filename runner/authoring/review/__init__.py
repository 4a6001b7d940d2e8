"""The owner's review: reading cases and labelling sessions, on a page or in a sheet."""
