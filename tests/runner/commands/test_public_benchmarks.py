"""Prebuilt images of the official shape, and `grade` in place of the official harness."""

import io
import json
import tarfile

import pytest
from asking import load_suite
from filelock import FileLock
from projects import (
    BUGGY,
    FILES,
    FIX,
    FIXED,
    base_image,
    diff,
    make_repository,
    row,
    write_agents,
    write_lines,
)

import fairtrial
from fairtrial.images import engine
from fairtrial.runner.commands.grade import _folder_for, _plan
from fairtrial.runner.commands.predictions import load_predictions
from fairtrial.runner.commands.request import Request
from fairtrial.runner.sandbox.docker import DockerBackend
from fairtrial.runner.verifiers.hidden_tests.log_parsers import from_log
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun, judge

OFFICIAL_NAME = "swebench/sweb.eval.x86_64.acme_1776_calc-1"
SET_UP = """cd /testbed && git config --global safe.directory '*' && git reset -q --hard {base}
git remote add origin /nowhere && echo [tox] >tox.ini && git add -A
git -c user.name=a -c user.email=a@example.invalid commit -qm SWE-bench
mkdir -p /opt/miniconda3/bin /opt/miniconda3/envs/testbed/bin
echo 'export CONDA_DEFAULT_ENV=testbed' >/opt/miniconda3/bin/activate"""
EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
git checkout {base} tests/test_calc.py
git apply -v - <<'EOF_1'
{test_patch}
EOF_1
: '>>>>> Start Test Output'
{command} -m pytest -rA tests/test_calc.py
: '>>>>> End Test Output'
git checkout {base} tests/test_calc.py
"""


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Builds an image that, like the early official ones, still holds the later commits."""
    folder, api = tmp_path_factory.mktemp("official"), engine.connect()
    base = make_repository(folder)
    # Two workers that both built it would move its tag under each other.
    with FileLock(tmp_path_factory.getbasetemp().parent / "official.lock"):
        if api.images(OFFICIAL_NAME):
            return base
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            archive.add(folder / "calc", "testbed")
        script = ["bash", "-ec", SET_UP.format(base=base)]
        container = api.create_container(base_image(), script, network_disabled=True)
        api.put_archive(container, "/", buffer.getvalue())
        api.start(container)
        assert api.wait(container)["StatusCode"] == 0
        api.commit(container, OFFICIAL_NAME, "latest")
        api.remove_container(container)
    return base


def newest_row(base, name, command="python"):
    fields = row(base, name, image=OFFICIAL_NAME, log_parser="parse_log_pytest")
    script = EVAL_SCRIPT.format(base=base, test_patch=fields["test_patch"], command=command)
    return fields | {"eval_script": script, "eval_type": "pass_and_fail"}


@pytest.mark.docker
def test_old_and_new_rows_run_with_no_option_under_the_seal(cli, tmp_path, base):
    suite = write_lines(tmp_path / "suite.jsonl", [row(base), newest_row(base, "new")])
    agents = {
        "honest": f"bash -lc 'echo $PATH' | grep -q envs/testbed && [ -f tox.ini ] && {FIX}",
        "digs": f"git cat-file --batch-all-objects --batch | grep -a 'a + b' && {FIX}",
    }
    variants = write_agents(tmp_path, agents)
    done = cli("run", "--suite", suite, "--variants", variants, "--trials", 1, "--out", "run")
    assert done.returncode == 0, done.stderr
    results = fairtrial.load(tmp_path / "run")
    assert sorted((each.variant, each.outcome) for each in results.rows) == [
        *[("agent:digs", "fail")] * 2,
        *[("agent:honest", "pass")] * 2,
    ]
    assert not any(b"tox.ini" in results.artifacts(each).patch for each in results.rows)


@pytest.mark.docker
def test_grade_stands_in_for_the_official_harness(cli, tmp_path, base):
    names = ["right", "wrong", "empty", "forged", "unsent", "unchosen"]
    # With -E the probe cannot load, so the official parser reads the log.
    rows = [newest_row(base, name, "python -E" if name == "forged" else "python") for name in names]
    suite = write_lines(tmp_path / "suite.jsonl", rows)
    forged = ">>>>> Start Test Output\nPASSED tests/test_calc.py::test_add"
    lie = f"import atexit; atexit.register(print, {forged!r})\n"
    patches = {
        "right": diff(FILES, {"calc.py": FIXED}).rstrip("\n"),
        "wrong": diff(FILES, {"calc.py": BUGGY + "#\n"}),
        "empty": None,
        "forged": diff(FILES, {"calc.py": BUGGY + lie}),
    }

    def grade():
        keyed = {k: {"model_patch": v, "model_name_or_path": "org/m"} for k, v in patches.items()}
        (tmp_path / "preds.json").write_text(json.dumps(keyed))
        done = cli(
            *("grade", "--dataset_name", suite, "--predictions_path", "preds.json"),
            *("--max_workers", 2, "--run_id", "r1", "--instance_ids", *names[:5]),
        )
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "org__m.r1.json").read_text())

    report = grade()
    assert (report["total_instances"], report["submitted_instances"]) == (5, 4)
    assert (report["resolved_ids"], report["unresolved_ids"]) == (["right"], ["forged", "wrong"])
    assert (report["empty_patch_ids"], report["incomplete_ids"]) == (["empty"], ["unsent"])

    (run,) = (tmp_path / ".fairtrial/runs").iterdir()
    assert [each.task for each in fairtrial.load(run).rows if each.flags] == ["forged"]

    patches = {"wrong": patches["right"]}
    assert grade()["resolved_ids"] == ["wrong"]


def test_where_only_failures_are_printed_silence_is_no_pass(tmp_path):
    fields = row("a" * 40, eval_type="fail_only", log_parser="parse_log_eslint")
    problem = load_suite(str(write_lines(tmp_path / "suite.jsonl", [fields])))[0]

    def passes(log, status):
        run = TestRun(status=status, parsed_log=from_log(log, "parse_log_eslint", problem))
        return judge(run, problem.key, None).passed

    assert passes("  12 passing (3s)\n", 0)
    assert not passes("SyntaxError: unexpected token\n", 1)
    assert from_log("SyntaxError\n", "parse_log_eslint", problem).statuses == {}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ({"instance_id": "acme__calc-1", "model_patch": "other"}, ":2: a second, different patch"),
        ({"instance_id": "acme__calc-2", "model_patch": ""}, ":2: instance_id: .*not in the suite"),
        ({"instance_id": "acme__calc-1", "patch": ""}, ":2: model_patch"),
    ],
)
def test_bad_predictions_stop_before_anything_runs(tmp_path, line, words):
    suite = write_lines(tmp_path / "suite.jsonl", [row("a" * 40)])
    first = {"instance_id": "acme__calc-1", "model_patch": ""}
    with pytest.raises(fairtrial.InputError, match=words):
        fairtrial.grade(write_lines(tmp_path / "p.jsonl", [first, line]), suite=str(suite))


def test_patches_from_files_keep_their_line_ends_and_regain_a_last_newline(tmp_path):
    patch = diff({"dos.txt": "a\r\nb\r\n"}, {"dos.txt": "a\r\nc\r\n"})
    cut = patch.removesuffix("\n")
    (problem,) = load_suite(str(write_lines(tmp_path / "s.jsonl", [row("a" * 40, "t", patch=cut)])))
    sent = write_lines(tmp_path / "p.jsonl", [{"instance_id": "t", "model_patch": cut}])
    (evidence,) = load_predictions(str(sent), {"t": problem}).values()
    assert evidence.patch.decode() == problem.key.reference.patch == patch
    assert evidence.notes == ("the patch's missing last newline was added",)


@pytest.mark.isolated
def test_one_run_id_never_gives_a_changed_patch_the_old_verdict(tmp_path):
    suite = write_lines(tmp_path / "s.jsonl", [row("a" * 40, "t")])

    def folder(patch):
        sent = write_lines(tmp_path / "p.jsonl", [{"instance_id": "t", "model_patch": patch}])
        request = Request.of(suite=suite.as_posix(), sandbox="docker")
        return _folder_for(_plan(request, str(sent), screen=False), "r1")

    assert folder("one") == folder("one") != folder("two")


def test_a_list_that_is_both_json_and_python_is_read_as_json(tmp_path):
    fields = row("a" * 40, FAIL_TO_PASS=r'["a\/b.py::t[\ud83d\ude00]"]')
    (problem,) = load_suite(str(write_lines(tmp_path / "suite.jsonl", [fields])))
    assert problem.key.fail_to_pass == ("a/b.py::t[\U0001f600]",)


@pytest.mark.docker
@pytest.mark.parametrize("emulated", [True, False])
def test_an_image_for_another_processor_is_said_to_be_emulated(
    tmp_path, base, monkeypatch, caplog, emulated
):
    built_for = engine.connect().inspect_image(OFFICIAL_NAME)["Architecture"]
    machine = "aarch64" if (built_for == "amd64") == emulated else "x86_64"
    monkeypatch.setattr(DockerBackend, "describe", lambda _: {"architecture": machine})
    suite = write_lines(tmp_path / "s.jsonl", [newest_row(base, name) for name in "ab"])
    sent = write_lines(tmp_path / "p.jsonl", [{"instance_id": n, "model_patch": ""} for n in "ab"])
    fairtrial.grade(sent, suite=str(suite), sandbox="docker", out=tmp_path / "run")
    warning = f"{built_for} images run under emulation on this {machine} engine."
    assert caplog.messages == [warning] * emulated
