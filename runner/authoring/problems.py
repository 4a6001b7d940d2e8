"""Turns a case into an ordinary task with an answer key."""

import json
import shlex
from functools import cache
from pathlib import Path, PurePosixPath
from typing import cast

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.runner.authoring.case import SCREEN_METHOD, Case, CaseScreen
from fairtrial.runner.authoring.suite import Suite
from fairtrial.suites.task import (
    CHECK_RAISED,
    AnswerKey,
    CaseGroup,
    JudgeStanding,
    Problem,
    Reference,
    Task,
)

NEVER_ASKED = "is asked on no case, since none lists its failure mode"


def problem_of(suite: Suite, case: Case) -> Problem:
    problem = unjudged_problem(suite, case)
    judges = [judge for judge in suite.judges.values() if judge.is_asked_on(case)]
    questions = [judge.about(case).model_dump(mode="json") for judge in judges]
    standings = {judge.id: judge.standing for judge in judges}
    standings |= dict.fromkeys(suite.idle_judges, JudgeStanding(doubt=NEVER_ASKED))
    return Problem(
        task=problem.task,
        key=problem.key.model_copy(update={"judges": tuple(questions)}),
        group=CaseGroup(
            category=case.category,
            set=case.set,
            share=suite.shares[case.category],
            screened=is_screened(suite, case),
            read=case.is_read,
            judges=standings,
        ),
    )


def unjudged_problem(suite: Suite, case: Case) -> Problem:
    """The case as its code checks see it, which is what a screen replays."""
    if not suite.code_checks:
        raise InputError(f"{suite.path / 'checks' / 'code'}: a suite needs at least one code check")
    definition, expected = suite.definition, case.expected_end_state
    files, seed = dict(suite.workspace_files), None
    if definition.seed and definition.observe:
        seed = _world_command(suite.world_files, definition.seed, case.start_state)
        observe = _world_command(suite.world_files, definition.observe, None)
        act = _world_command(suite.world_files, definition.seed, expected.world)
        reference = Reference(command=act, output=expected.output)
    else:
        start, end = cast(tuple[dict[str, str], dict[str, str]], (case.start_state, expected.world))
        shared = {path: text for path, text in files.items() if path not in start | end}
        reader = {"read_files.py": _in_sandbox("read_files.py")}
        observe = _world_command(reader, 'python3 -I "$FAIRTRIAL_WORLD/read_files.py"', shared)
        files |= start
        changes = {path: end.get(path) for path in start | end if start.get(path) != end.get(path)}
        reference = Reference(files=changes, output=expected.output)
    if case.reference_command:
        reference = Reference(command=case.reference_command, output=expected.output)

    inputs = f"\n\nInputs:\n{json.dumps(case.inputs, indent=2, ensure_ascii=False)}"
    return Problem(
        task=Task(
            id=case.id,
            statement=case.trigger + (inputs if case.inputs else ""),
            files=files,
            image=definition.image,
            setup=definition.setup,
            seed=seed,
            followups=case.followups,
            is_coding=False,
        ),
        key=AnswerKey(
            reference=reference,
            observe=observe,
            check='python3 -I "$FAIRTRIAL_KEY/run_checks.py"',
            check_error_status=CHECK_RAISED,
            noop_passes=not case.changes_world,
            grader_files={
                "run_checks.py": _in_sandbox("run_checks.py"),
                "case.json": json.dumps(case.content, sort_keys=True),
                **{f"checks/{name}.py": source for name, source in suite.code_checks.items()},
            },
        ),
    )


def claims_problem(problem: Problem, replies: list[str]) -> Problem:
    """The same task, with a check that tries each reply in turn and prints the results."""
    files = {"try_claims.py": _in_sandbox("try_claims.py"), "wordings.json": json.dumps(replies)}
    changes = {
        "check": 'python3 -I "$FAIRTRIAL_KEY/try_claims.py"',
        "grader_files": problem.key.grader_files | files,
    }
    return Problem(task=problem.task, key=problem.key.model_copy(update=changes))


def screen_key(suite: Suite, case: Case) -> str:
    """Changes with the case, and with any of the owner's files that a replay of it runs."""
    world = suite.definition.model_dump(include={"seed", "observe", "image", "setup"})
    return digest(
        [case.content, world, suite.workspace_files, suite.world_files, suite.code_checks]
    )


def current_screen(suite: Suite, case: Case) -> CaseScreen | None:
    return case.screen if case.screen and case.screen.of == screen_key(suite, case) else None


def is_screened(suite: Suite, case: Case) -> bool:
    screen = current_screen(suite, case)
    if screen and screen.reply_unchecked:
        return any(
            judge.trusted_model and judge.calibration and judge.calibration.checks_replies
            for judge in suite.judges.values()
            if judge.is_asked_on(case)
        )
    return screen is not None and screen.problem is None


def has_older_screen(case: Case) -> bool:
    return case.screen is not None and case.screen.method < SCREEN_METHOD


def needs_replay(suite: Suite, case: Case) -> bool:
    return not is_screened(suite, case) or has_older_screen(case)


def refused_checks(suite: Suite) -> dict[str, str]:
    """Each check that a bare claim of success has fooled, with a case where it did."""
    return {
        check: case.id
        for case in suite.kept
        if case.screen and case.screen.fooled and current_screen(suite, case)
        for check in case.screen.fooled
    }


def _world_command(files: dict[str, str], command: str, state: object) -> str:
    """Shell code that carries its own scripts, so that the agent cannot have changed them."""
    lines = ["(", _in_sandbox("world.sh")]
    for path, text in files.items():
        lines.append(shlex.join(["put", str(PurePosixPath(path).parent), path, text]))
    return "\n".join(
        [*lines, shlex.join(["feed", json.dumps(state, sort_keys=True), command]), ")"]
    )


@cache
def _in_sandbox(name: str) -> str:
    return (Path(__file__).with_name("in_sandbox") / name).read_text()
