"""Runs a task's test script once, and reads the reward and the evidence that the tests ended."""

import json
import math
import re
from contextlib import closing
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from fairtrial.images.environment import PRIVATE_DIR
from fairtrial.images.layers import assignments, script
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.network.tunnel import Forwarding, Tunnel
from fairtrial.runner.sandbox.protocol import MAX_OUTPUT, Sandbox
from fairtrial.runner.verifiers.harbor.machine import Machine
from fairtrial.runner.verifiers.harbor.place import filled_in
from fairtrial.suites.formats.harbor.task import Step

INSTALLED = f"{PRIVATE_DIR}/installed"
MAX_REWARD_BYTES = 2**16
_RUN = script("run_tests", Path(__file__).with_name("in_sandbox"))
_CLEAR = "rm -rf /logs/verifier; mkdir -p /logs/verifier; chmod 777 /logs/verifier"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_STARTS = re.compile(r"(?m)^=+ test session starts =+\r?$")
# The last line of pytest, and those of unittest, cargo, Jest, Go and RSpec.
_PYTEST_END = re.compile(r"(?m)^(?:=+ )?(\d+ \w+(?:, \d+ [\w ]+)*|no tests ran) in [\d.]+ ?s")
_OTHER_END = re.compile(
    r"(?m)^(?:Ran \d+ tests? in |test result: |Tests: +\d+ "
    r"|(?:ok|FAIL)\s+\S+\s+[\d.]+s|\d+ examples?, )"
)


class Evidence(BaseModel):
    """What the test runners said of themselves."""

    started: int = 0
    ended: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    interrupted: bool = False

    @staticmethod
    def of(output: str) -> "Evidence":
        output = _COLOUR.sub("", output)
        summaries = _PYTEST_END.findall(output)

        def total(words: str) -> int:
            return sum(map(int, re.findall(rf"(\d+) (?:{words})\b", " ".join(summaries))))

        return Evidence(
            started=len(_STARTS.findall(output)),
            ended=len(summaries) + len(_OTHER_END.findall(output)),
            passed=total("passed"),
            failed=total("failed|errors?"),
            skipped=total("skipped|xfailed"),
            interrupted=bool(re.search(r"(?m)^!+ (_pytest\.outcomes\.Exit|Keyboard)", output)),
        )

    def shortfall(self, reference: "Evidence", *, claims_a_pass: bool) -> str | None:
        """Why this run did not reach its end, judged by the reference solution's run."""
        unfinished = self.started - self.ended > max(0, reference.started - reference.ended)
        if (
            unfinished
            or self.interrupted > reference.interrupted
            or (reference.ended and not self.ended)
        ):
            return "the tests did not run to their end"
        if claims_a_pass and (self.skipped > reference.skipped and self.passed < reference.passed):
            return "tests that the reference solution passes were skipped"
        return None


class GraderRun(BaseModel):
    __test__ = False

    # None if the script gave no valid reward, and then `problem` says why.
    rewards: dict[str, float] | None = None
    problem: str | None = None
    timed_out: bool = False
    log: str = ""
    evidence: Evidence = Evidence()
    misses: list[str] = []

    @property
    def reward(self) -> float:
        return overall(self.rewards or {})


def overall(rewards: dict[str, float]) -> float:
    return rewards.get("reward", fmean(rewards.values()) if rewards else 0.0)


def run_tests(
    machine: Machine,
    step: Step,
    gateway: Gateway,
    *,
    installs: str = "",
    forwarding: Forwarding | None = None,
) -> GraderRun:
    """`installs` is `note` or `skip`, as in_sandbox/run_tests.sh describes."""
    machine.exec(_CLEAR + (f"; mkdir -p {PRIVATE_DIR}; : >{INSTALLED}" * (installs == "note")))
    for tests in step.tests:
        machine.files.upload(tests.archive(), "/tests", "{ [ ! -e test.sh ] || chmod +x test.sh; }")
    if not step.tests:
        machine.exec("chmod +x /tests/test.sh")
    command = assignments({"installs": installs, "installed": INSTALLED}) + _RUN
    env = filled_in(step.verifier.env, machine.fleet.allowed)
    with closing(Tunnel(machine, machine.fleet.toolbox, gateway, forwarding)) as tunnel:
        env = (tunnel.variables(machine.place.neighbours) if step.verifier.network else {}) | env
        timeout = step.verifier.timeout or machine.fleet.limits.test_timeout
        done = machine.as_user(step.verifier.user).exec(command, timeout=timeout, env=env)
    too_slow = None, f"the tests did not end within {timeout:g} s"
    rewards, problem = too_slow if done.timed_out else read_rewards(machine)
    log = (
        machine.query("cat /logs/verifier/test-stdout.txt", max_output=MAX_OUTPUT).text + done.text
    )
    evidence = Evidence.of(log)
    if not evidence.ended:
        # Many scripts send the runner's output to a file of their own.
        others = (
            "find /logs/verifier -type f ! -name test-stdout.txt ! -name '*.json' -exec cat {} +"
        )
        if (elsewhere := Evidence.of(machine.query(others).text)).ended or not evidence.started:
            evidence = elsewhere
    return GraderRun(
        rewards=rewards,
        problem=problem,
        timed_out=done.timed_out,
        log=log,
        evidence=evidence,
        misses=list(dict.fromkeys(gateway.misses))[:100],
    )


def read_rewards(sandbox: Sandbox) -> tuple[dict[str, float] | None, str | None]:
    """`reward.json` is used if it is there, and there is no falling back to `reward.txt`."""
    first = (
        'for f in reward.json reward.txt; do [ ! -f "$f" ] || { echo "$f"; cat "$f"; break; }; done'
    )
    found = sandbox.query(f"cd /logs/verifier && {first}; :", max_output=MAX_REWARD_BYTES).text
    name, _, text = found.partition("\n")
    if not name:
        return None, "the tests wrote no reward"
    try:
        given = json.loads(text) if name == "reward.json" else {"reward": float(text)}
        if given and all(math.isfinite(value) for value in given.values()):
            return {key: float(value) for key, value in given.items()}, None
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError):
        pass
    return None, f"{name} holds no valid reward: {text.strip()[:80]!r}"
