"""A worker's side of a run: preparing tasks, running sessions and grading them."""
