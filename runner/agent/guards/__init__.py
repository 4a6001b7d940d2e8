"""The parts of the built-in agent that switch off one at a time."""
