"""How a public benchmark's own harness runs a row's tests and reads their log."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from fairtrial.records import Frozen

# In `Harness.tests`, this stands for the files of the test patch that are not data.
PATCHED_TESTS = "{patched_tests}"
# The name of the parser that reads pytest's `-rA` summary.
PYTEST_SUMMARY = "parse_log_pytest_summary"
# The name that stands for `Harness.parser_program`.
PARSER_PROGRAM = "parse_log_by_program"


class SuppliedParsers(Frozen):
    """The log parsers in the files that `--harness` names. Each takes a log."""

    source_digest: str
    functions: dict[str, Callable[..., Any]] = Field(exclude=True)


class Harness(Frozen):
    # Shell text that runs first, with the hidden tests in place. The tests run even if it fails.
    prepare: str = ""
    tests: str = ""
    # Files for those commands, in the folder $FAIRTRIAL_SCRATCH/harness.
    files: dict[str, str] = {}
    # These commands need the published image, so a recipe that builds another does not use them.
    image_only: bool = False
    # Options of `git apply` with which the harness takes patches that plain git refuses.
    lenient_apply: str = ""

    parser: str | None = None
    # Python that runs in the sandbox as `PROGRAM STDOUT STDERR RESULTS`. It reads two logs, and
    # writes {"tests": [{"name": ..., "status": ...}]}.
    parser_program: str = ""
    supplied: SuppliedParsers | None = None
    # Whether test names may hold a duration, which is then ignored.
    timed_names: bool = False
    # What the user must supply before the row can be graded, unless a recipe says how.
    lacking: str | None = None
