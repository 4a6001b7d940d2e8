"""The plugin that lets `--cases` name a folder of authored cases, and `--suite` a git clone."""

from contextlib import suppress
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.images.detection import ecosystems_in
from fairtrial.runner.commands.request import GeneratedSuite, Request
from fairtrial.runner.plugins.registry import Plugin
from fairtrial.suites.formats.protocol import SuiteFormat
from fairtrial.suites.task import Problem

plugin = Plugin()


def is_case_suite(path: Path) -> bool:
    return (path / "suite.toml").is_file()


@plugin.suite_format("cases")
class AuthoredCases(SuiteFormat):
    options = ("cases",)

    def recognises(self, source: str) -> bool:
        return is_case_suite(Path(source))

    def load(self, source: str, split: str) -> list[Problem]:
        return load_cases(Path(source))

    def note_run(self, source: str, folder: Path) -> None:
        from fairtrial.runner.authoring.pages import log_run
        from fairtrial.runner.authoring.suite import Suite

        # A suite may be on a disk that cannot be written, and that must not fail its run.
        with suppress(InputError):
            log_run(Suite(source), folder)


@plugin.suite_format("clone")
class GitClone(GeneratedSuite):
    def recognises(self, source: str) -> bool:
        """Benchmarks are kept in git too, as folders of tasks or as files of rows."""
        root = Path(source)

        def holds(*names: str) -> bool:
            patterns = (f"{'[!.]*/' * depth}{name}" for depth in range(3) for name in names)
            return any(next(root.glob(pattern), None) for pattern in patterns)

        if not (root / ".git").exists() or holds("task.toml"):
            return False
        return bool(ecosystems_in(root)) or not holds("*.parquet", "*.jsonl", "*.json", "*.csv")

    def generate(self, source: str, request: Request) -> dict[str, object]:
        from fairtrial.runner.authoring.clone import suite_options

        return suite_options(Path(source), request)


def load_cases(path: Path) -> list[Problem]:
    """Every case that is not dropped. Unscreened and unread ones say so in their group."""
    from fairtrial.runner.authoring.problems import problem_of, refused_checks
    from fairtrial.runner.authoring.suite import Suite
    from fairtrial.runner.authoring.validation import require_valid

    suite = Suite(path)
    require_valid(suite)
    if not suite.kept:
        raise InputError(f"{path}: no cases yet; `fairtrial cases status` says what comes next")
    for check, case in refused_checks(suite).items():
        raise InputError(
            f"{path / 'checks' / 'code' / check}.py: refused, since on {case} it passes an agent "
            "that only claims success; make it look at end['world']"
        )
    return [problem_of(suite, case) for case in suite.kept]
