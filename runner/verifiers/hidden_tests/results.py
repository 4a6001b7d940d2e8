"""Per-test results, and finding in them the tests that a row lists."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

PASSED = "passed"
FAILURES = ("failed", "error")
# When a test is reported twice, the later of these stands.
_SEVERITY = ("started", PASSED, "xfailed", "skipped", *FAILURES)
_CANARY, _COLLECTION = "canary", "collection"
# A duration as runners add it to a name: `[1.3 ms]` or `(2s)` at the end, or `in 29 msec`.
_DURATION = re.compile(r"(?i)[\[(] *[\d.]+ *m?s *[\])]\s*$|\sin +[\d.]+ +m?sec\b")


@dataclass
class TestResults:
    __test__ = False

    statuses: dict[str, str] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    canary: str | None = None
    # Some file of tests could not be loaded.
    collection_failed: bool = False
    timed_names: bool = False
    # Where each program of tests has its own canary: the tests whose canary ran and failed.
    guarded: set[str] = field(default_factory=set)

    @property
    def any_failure(self) -> bool:
        return self.collection_failed or any(each in FAILURES for each in self.statuses.values())

    def add(self, status: str, test: str, *aliases: str) -> None:
        test = self._untimed(test)
        earlier = self.statuses.get(test, status)
        self.statuses[test] = max(status, earlier, key=_SEVERITY.index)
        for name in (test, *aliases):
            self.names[name].add(test)

    def matching(self, listed: str) -> tuple[dict[str, str], bool]:
        """The tests that a listed id covers, and whether the match is only a loose one."""
        listed = self._untimed(listed)
        tests, loose = self.names.get(listed), False
        if not tests and listed.count("[") > listed.count("]") and not is_scrap(listed):
            tests = self._starting_with(listed)
        if not tests and not is_scrap(listed):
            # A test without its parameters, or a whole class or file.
            tests = self._starting_with(listed + "[") | self._starting_with(listed + "::")
        if not tests:
            tests, loose = self._loose_names.get(_loosened(listed)), True
        return {test: self.statuses[test] for test in tests or ()}, loose and bool(tests)

    def _untimed(self, name: str) -> str:
        return _DURATION.sub("", name).strip() if self.timed_names else name

    def _starting_with(self, start: str) -> set[str]:
        names, found = self._sorted_names, []
        for index in range(bisect_left(names, start), len(names)):
            if not names[index].startswith(start):
                break
            found.append(names[index])
        # Ids were cut at white space, so given the choice, `t[a` is `t[a b]` and not `t[ab]`.
        at_a_space = [name for name in found if name[len(start) :][:1].isspace()]
        return {test for name in at_a_space or found for test in self.names[name]}

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self.names)

    @cached_property
    def _loose_names(self) -> dict[str, set[str]]:
        loose: dict[str, set[str]] = defaultdict(set)
        for name, tests in self.names.items():
            forms = {name}
            if "::" in name:
                # What the official parsers make of an id with a space, or a path for a parameter.
                forms |= {name.split()[0], re.sub(r"\[/.*/(.*)\]", r"[/\1]", name.split()[0])}
            elif named := re.fullmatch(r"(\w+) \(([\w.]+)\)", name):
                # How much of a module's path is in its name depends on where the run started.
                parts = named[2].split(".")
                forms |= {f"{named[1]} ({'.'.join(parts[n:])})" for n in range(len(parts) - 1)}
            for form in forms:
                loose[_loosened(form)] |= tests
        return loose


def _loosened(name: str) -> str:
    return " ".join(name.replace("::()", "").split()).rstrip("\"' ")


def is_scrap(listed: str) -> bool:
    """A piece of a progress bar, which a log parser once took for a test."""
    return bool(re.fullmatch(r"[\s.]*(\[[\s\d%]*\]?|[\d%]*\])?", listed))


def from_probe(report: bytes) -> TestResults:
    results = TestResults()
    for line in report.decode(errors="replace").split("\n"):
        status, *names = line.split("\0")
        if status not in _SEVERITY or not names:
            continue
        if names[0] == _COLLECTION:
            results.collection_failed = True
        elif names[0] != _CANARY:
            results.add(status, *names)
        elif results.canary != PASSED:
            results.canary = status
    return results


def from_junit(report: bytes) -> TestResults:
    from junitparser import JUnitXml, JUnitXmlError, Skipped, TestCase

    results = TestResults()
    try:
        root = JUnitXml.fromstring(report)
    except (SyntaxError, LookupError, ValueError, JUnitXmlError):
        return results
    groups: list[tuple[Any, Any]] = [(root, root.iterchildren(TestCase))]
    for suite, cases in groups + [(each, each) for each in root]:
        for case in cases:
            kinds = {"skipped" if isinstance(each, Skipped) else "failed" for each in case.result}
            owner, name = case.classname or "", case.name or ""
            forms = [f"{owner}{joint}{name}" for joint in ("#", ".", "::", " ", " > ")]
            forms += [name, f"{suite.name}::{name}", f"{suite.name} | {name}"]
            results.add(min(kinds, default=PASSED), f"{suite.name}::{owner}::{name}", *forms)
    return results
