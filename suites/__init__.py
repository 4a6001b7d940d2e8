"""What to run: tasks, their answer keys, and where they come from."""
