"""Authoring a suite of cases: the parts that need a sandbox, a model or a run."""
