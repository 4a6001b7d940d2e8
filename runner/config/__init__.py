"""The options, and reading them from the command line and `fairtrial.toml`."""
