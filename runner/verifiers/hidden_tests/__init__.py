"""The verifier that runs a task's hidden tests on a patch."""
