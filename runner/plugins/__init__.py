"""The registry of everything that a package can add, and what is built in."""
