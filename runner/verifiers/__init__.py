"""Verifiers collect an agent's work from its sandbox and give it a score."""
