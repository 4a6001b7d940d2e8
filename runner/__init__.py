"""Running sessions, and reporting on them."""
