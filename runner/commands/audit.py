"""Looks for tasks that give their answer away, or that no agent could fairly solve."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.suites.audit import findings
from fairtrial.suites.mirrors import Mirrors


def audit(
    config: ConfigFile = None,
    *,
    text_only: bool = False,
    cutoff: date | None = None,
    **options: Any,
) -> Iterator[findings.AuditFinding]:
    """Yields each leak, unfair demand and thing that could not be checked. Calls no model."""
    request = Request.of(config, **options)
    cache, repo_url = request.options.sandbox.cache, request.options.environment.repo_url
    mirrors, found = None if text_only else Mirrors(cache, repo_url), []
    for finding in findings.audit(request.problems, mirrors, cutoff):
        found.append(finding)
        yield finding
    flagged = len({each.task for each in found if each.kind != "unchecked"})
    unchecked = len({each.task for each in found if each.kind == "unchecked"})
    request.watcher.show(
        f"{len(request.problems)} audited, {flagged} flagged, {unchecked} not fully checked"
    )
