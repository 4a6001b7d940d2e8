"""The built-in agent: its loop, tools, guards and simulated model."""
