"""Tells which public benchmark a row is from, and gives what that benchmark's harness would run."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from fairtrial.suites.formats.harness_files import HarnessFiles
from fairtrial.suites.formats.swebench_row import InstanceRow
from fairtrial.suites.harness import PARSER_PROGRAM, PATCHED_TESTS, PYTEST_SUMMARY, Harness
from fairtrial.suites.published import MULTILINGUAL_PARSERS, SWE_GYM

# These harnesses run their commands in a shell with none of the options that SWE-bench's sets.
_PLAIN_SHELL = "set +ux +o pipefail"
_STDOUT, _STDERR = '"$FAIRTRIAL_SCRATCH/stdout.log"', '"$FAIRTRIAL_SCRATCH/stderr.log"'

# swebench has parsers of these names too, which read the same log differently.
_REBENCH_V2_OWN = {
    f"parse_log_{name}"
    for name in [
        "maven",
        "gradle_custom",
        "react_pdf",
        "sympy",
        "pytest_v2",
        "astropy",
        "scikit",
        "sphinx",
    ]
}
_LIVE_PARSER_MAIN = """
import json, sys
with open(sys.argv[1], encoding="utf-8", errors="replace") as log:
    found = parser(log.read()) or {}
def status(word):
    return "PASSED" if "pass" in word else "SKIPPED" if "skip" in word else "FAILED"
tests = [{"name": name, "status": status(word.lower())} for name, word in found.items()]
with open(sys.argv[3], "w") as out:
    json.dump({"tests": tests}, out)
"""
# Its tag alone keeps the repository's whole name.
_PRO_ODD_ONE = "element-hq__element-web-ec0f940ef0e8e3b61078f145f34dc40d1938e6c5-vnan"
_GYM_SERIAL = {"bokeh/bokeh", "conan-io/conan", "dask/dask", "getmoto/moto", "modin-project/modin"}
# Of SWE-Gym's install steps, only these change anything in an image that has had them once.
_GYM_PREPARE = {
    "conan-io/conan": 'export PYTHONPATH="${PYTHONPATH:-}:$PWD"',
    "pandas-dev/pandas": "python -m pip install -ve . --no-build-isolation -Ceditable-verbose=true",
    "pydantic/pydantic": 'export PATH="$HOME/.local/bin:$PATH"',
}


@dataclass(frozen=True)
class Dialect:
    harness: Harness = field(default_factory=Harness)
    # The image that the benchmark's naming gives the row.
    image: str | None = None


def dialect_of(row: InstanceRow, files: HarnessFiles) -> Dialect:
    repo, config = row.repo.lower(), row.install_config
    if row.eval_script:
        return Dialect()
    if config and config.test_cmd:
        # A command with placeholders was written for fairtrial, and runs as a recipe's does.
        if re.search(r"\{(tests|report)\}", str(config.test_cmd)):
            return Dialect()
        return _rebench_v2(row, files) if _is_rebench_v2(row) else _rebench(row, files)
    if row.test_cmds:
        return _live(row)
    if row.before_repo_set_cmd is not None:
        return _pro(row, files)
    if repo in MULTILINGUAL_PARSERS and row.instance_id.endswith(f"-{row.version}"):
        return _multilingual(row, files)
    return _gym(row) if repo in SWE_GYM else Dialect()


def _is_rebench_v2(row: InstanceRow) -> bool:
    """The first version has only Python projects, and one line each to install and to test."""
    config = row.install_config
    assert config
    return (
        "swerebenchv2/" in (row.image_name or "")
        or any(isinstance(each, list) for each in (config.test_cmd, config.install))
        or "pytest" not in (config.log_parser or "pytest")
    )


def _rebench(row: InstanceRow, files: HarnessFiles) -> Dialect:
    config = row.install_config
    assert config
    steps = ["set +u", _lines(config.eval_commands), 'cd "$workdir"', _lines(config.install)]
    harness = Harness(
        prepare=_lines(steps),
        tests=f"{str(config.test_cmd).strip()} {PATCHED_TESTS}",
        parser=_rebench_parser(row, files),
    )
    # A row whose column for the image is empty has none.
    has_column = bool({"docker_image", "image_name"} & row.model_fields_set)
    return Dialect(harness, None if has_column else _image_in("swerebench", row))


def _rebench_v2(row: InstanceRow, files: HarnessFiles) -> Dialect:
    assert row.install_config
    parser, lacking = _rebench_parser(row, files), None
    if parser in _REBENCH_V2_OWN and not _is_supplied(parser, files):
        lacking = (
            f"SWE-rebench V2's {parser} is not swebench's parser of that name: "
            "give --harness a clone of SWE-rebench/SWE-rebench-V2"
        )
    java = "export _JAVA_OPTIONS=-Djava.net.preferIPv6Addresses=false"
    harness = Harness(
        tests=_logged(_lines(["set -e", java, _lines(row.install_config.test_cmd)])),
        lenient_apply="--recount --ignore-space-change",
        parser=parser,
        timed_names=True,
        lacking=lacking,
    )
    return Dialect(harness)


def _rebench_parser(row: InstanceRow, files: HarnessFiles) -> str | None:
    name = row.log_parser or (row.install_config and row.install_config.log_parser) or None
    return PYTEST_SUMMARY if name == "parse_log_pytest" and not _is_supplied(name, files) else name


def _is_supplied(parser: str | None, files: HarnessFiles) -> bool:
    return files.parsers is not None and parser in files.parsers.functions


def _live(row: InstanceRow) -> Dialect:
    parser, tests = row.log_parser or row.parser or "pytest", _lines(row.test_cmds)
    if row.print_cmds:
        # Only what these print is parsed.
        tests = f"{{\n{tests}\n}} >&2\n{{\n{_lines(row.print_cmds)}\n}} 2>&1"
    else:
        tests = f"exec 2>&1\n{tests}"
    is_source = "def parser" in parser
    named = PYTEST_SUMMARY if parser.strip().lower() == "pytest" else parser
    harness = Harness(
        prepare=_lines([_PLAIN_SHELL, _lines(row.rebuild_cmds)]),
        tests=_logged(tests),
        parser=PARSER_PROGRAM if is_source else named,
        # Code from a dataset is never run outside a sandbox.
        parser_program=parser + "\n" + _LIVE_PARSER_MAIN if is_source else "",
    )
    return Dialect(harness, _image_in("starryzhang", row))


def _pro(row: InstanceRow, files: HarnessFiles) -> Dialect:
    image, name = f"jefzda/sweap-images:{row.dockerhub_tag or _pro_tag(row)}", row.instance_id
    script = files.pro_file("run_scripts", name, "run_script.sh")
    program = files.pro_file("run_scripts", name, "parser.py")
    if not (script and program):
        lacking = (
            "SWE-bench Pro keeps each row's test script and log parser in its repository: "
            "give --harness a clone of scaleapi/SWE-bench_Pro-os that has this row"
        )
        return Dialect(Harness(lacking=lacking, image_only=True), image)
    dockerfiles = [
        files.pro_file(f"dockerfiles/{kind}_dockerfile", name, "Dockerfile")
        for kind in ("base", "instance")
    ]
    variables = re.findall(r"(?m)^\s*ENV (\w+=.*)$", _lines(dockerfiles))
    selected = ",".join(row.selected_test_files_to_run)
    run = 'bash "$FAIRTRIAL_SCRATCH/harness/run_script.sh"'
    harness = Harness(
        prepare=_lines([_PLAIN_SHELL, *(f"export {each}" for each in variables)]),
        tests=_logged(f"{run} {shlex.quote(selected) if selected else ''}"),
        files={"run_script.sh": script},
        parser=PARSER_PROGRAM,
        parser_program=program,
    )
    return Dialect(harness, image)


def _pro_tag(row: InstanceRow) -> str:
    """For copies of the dataset from before it had `dockerhub_tag`."""
    name, repo = row.instance_id.removeprefix("instance_"), row.repo.lower().replace("/", ".")
    if name != _PRO_ODD_ONE:
        name, repo = name.removesuffix("-vnan"), repo.replace(".element-web", ".element")
    return f"{repo}-{name}"[:128]


def _multilingual(row: InstanceRow, files: HarnessFiles) -> Dialect:
    image, parser = _image_in("swebench", row), MULTILINGUAL_PARSERS[row.repo.lower()]
    if not (spec := files.multilingual.get(row.repo, {}).get(row.version or "")):
        return Dialect(image=image)
    prepare, tests = _lines(spec.get("build")), _lines(spec["test_cmd"])
    return Dialect(Harness(prepare=prepare, tests=tests, parser=parser), image)


def _gym(row: InstanceRow) -> Dialect:
    repo = row.repo.lower()
    if repo == "python/mypy":
        # Its tests are cases in data files, which only their names select.
        cases = " or ".join(re.findall(r"\[case ([^\]]+)\]", row.test_patch))
        tests = f"pytest -n0 -rA -k {shlex.quote(cases)}"
    else:
        tests = f"pytest {'-n0 ' * (repo in _GYM_SERIAL)}-rA {PATCHED_TESTS}"
    prepare = _GYM_PREPARE.get(repo, "")
    return Dialect(Harness(prepare=prepare, tests=tests, image_only=True))


def _image_in(namespace: str, row: InstanceRow) -> str:
    return f"{namespace}/sweb.eval.x86_64.{row.instance_id.lower().replace('__', '_1776_')}:latest"


def _logged(commands: str) -> str:
    """Keeps the two streams in files, and prints one after the other."""
    run = f"(\n{commands}\n) >{_STDOUT} 2>{_STDERR}"
    return _lines([_PLAIN_SHELL, run, "status=$?", f"cat {_STDOUT} {_STDERR}", "exit $status"])


def _lines(commands: Any) -> str:
    return commands if isinstance(commands, str) else "\n".join(filter(None, commands or ()))
