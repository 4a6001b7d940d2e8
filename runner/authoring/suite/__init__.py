"""Authoring a suite of cases: the parts that need no sandbox and no model."""
