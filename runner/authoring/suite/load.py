"""A folder of authored cases, for the suite loader. Other suites do not pay for its imports."""

from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.suites.task import Problem


def is_case_suite(path: Path) -> bool:
    return (path / "suite.toml").is_file()


def load_cases(path: Path) -> list[Problem]:
    """Every case that is not dropped. Unscreened ones say so in their group."""
    from fairtrial.runner.authoring.suite.problems import problem_of, refused_checks
    from fairtrial.runner.authoring.suite.suite import Suite

    suite = Suite(path)
    suite.require_readable()
    if not suite.kept:
        raise InputError(f"{path}: no cases yet; `fairtrial cases status` says what comes next")
    for check, case in refused_checks(suite).items():
        raise InputError(
            f"{path / 'checks' / 'code' / check}.py: refused, since on {case} it passes an agent "
            "that only claims success; make it look at end['world']"
        )
    return [problem_of(suite, case) for case in suite.kept]
