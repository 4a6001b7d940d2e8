"""Telling tests from source by their paths."""

import re
from pathlib import PurePosixPath

TEST_FOLDERS = {"tests", "test", "testing", "spec", "__tests__"}
_TEST_FILE = re.compile(
    r"(^|/)(tests?\.\w+|test[_-][^/]*|unittest_[^/]*|[^/]*[_.-](test|tests|spec)\.\w+"
    r"|[^/]*[a-z]Tests?\.\w+)$"
)


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def in_tests(path: str) -> bool:
    """A test, or something that only tests use."""
    *folders, name = PurePosixPath(path).parts
    return is_test_file(path) or name == "conftest.py" or not TEST_FOLDERS.isdisjoint(folders)
