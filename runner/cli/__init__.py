"""The command line: it parses and prints, and the Python API does the work."""
