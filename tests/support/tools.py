"""Tests that need a program are skipped without it, and say how to get it. In CI they fail."""

import os
import shutil

import pytest

MISSING = "needs "


def lacks(tool, remedy):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{MISSING}{tool}: {remedy}")


def require_program(name, package=None):
    """The program's path."""
    return shutil.which(name) or lacks(name, f"apt-get install {package or name}")
