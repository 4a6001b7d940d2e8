import json
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from asking import load_suite
from case_suites import commit
from git import Repo
from mock_model import MockModel, Say

import fairtrial
from fairtrial.errors import InputError, TaskError
from fairtrial.runner.authoring.history import candidates, repository_name
from fairtrial.runner.authoring.mining import Mined, mine
from fairtrial.runner.authoring.test_lists import with_test_lists
from fairtrial.suites.diffs import applied, file_changes

SINCE = datetime(2025, 1, 1)
TEST_CMD = "python3 -m unittest {tests}"


def grow(folder, name, body, expected, message, day="2025-06-01"):
    """Commit one more function with a test of it."""
    code, tests = folder / "shop.py", folder / "tests/test_shop.py"
    head = "import unittest\nimport shop\nclass Shop(unittest.TestCase):\n"
    files = {
        "shop.py": (code.read_text() if code.exists() else "") + f"def {name}():\n    {body}\n",
        "tests/test_shop.py": (tests.read_text() if tests.exists() else head)
        + f"    def test_{name}(self):\n        assert {expected}\n",
        "tests/__init__.py": "",
    }
    return commit(folder, files, message, day)


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    grow(folder, "first", "return 1", "shop.first()", "Start", "2024-01-01")
    grow(folder, "old", "return 1", "shop.old()", "Too old", "2024-06-01")
    grow(folder, "tax", "return max(7, 3) * 3", "shop.tax() == 21", "tax")
    return folder


@pytest.fixture
def mined(shared_cache):
    shared = {"test_cmd": TEST_CMD, "sandbox": "local", "cache_dir": shared_cache}

    def run(shop, **options):
        return list(mine(shop, SINCE, shop.parent / "mined.jsonl", yes=True, **shared, **options))

    return run


def test_only_commits_with_code_and_tests_are_split(shop):
    commit(shop, {"README.md": "x", "tests/data.txt": "x"})
    commit(shop, {"other.py": "x = 1\n"})
    commit(
        shop,
        {
            "é b.py": "x = 1\r\n",
            "NEWS.md": "x\n",
            "tests/logo.png": b"\x89\0",
            "tests/test_x.py": "y",
        },
    )
    with Repo(shop) as repository:
        repository.git.config("diff.noprefix", "true")
        newest, tax = candidates(repository, "acme/shop", SINCE)
        assert tax.task.statement == "tax"
        repository.git.checkout("HEAD~")
        for patch in newest.key.reference.patch, newest.key.test_patch:
            (shop.parent / "p.diff").write_bytes(patch.encode())
            repository.git.apply("--index", str(shop.parent / "p.diff"))
        assert repository.git.diff("--cached", "@{-1}") == ""
    assert "tests/" not in newest.key.reference.patch


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        ("git@example.com:acme/widgets.git", "acme/widgets"),
        ("https://me:x@example.com/group/acme/widgets", "acme/widgets"),
        ("/srv/widgets", "local/shop"),
    ],
)
def test_the_name_comes_from_a_hosted_origin(shop, origin, name):
    with Repo(shop) as repository:
        repository.create_remote("origin", origin)
        assert repository_name(repository) == name


def test_a_name_that_makes_no_id_is_the_users_mistake(shop):
    with Repo(shop) as repository, pytest.raises(InputError, match=r"--name: id: .* is a path"):
        list(candidates(repository, "acme\\shop", SINCE))


@pytest.mark.isolated
def test_instances_are_kept_or_dropped_with_a_reason_and_a_rerun_adds_nothing(shop, mined):
    grow(shop, "idle", "return 0", "True", "Tidy up")
    grow(shop, "fee", "return min(40, 2) + 9", "shop.fee() == 11", "Use min(40, 2) + 9")
    leaking, empty, kept = mined(shop)
    assert leaking.reason.startswith("leaking: ")
    assert empty.reason == "empty: no test fails before the change and passes after it"
    [loaded] = load_suite(str(shop.parent / "mined.jsonl"))
    assert loaded == kept.problem
    assert ["test_tax" in test for test in loaded.key.fail_to_pass] == [True]
    assert len(loaded.key.pass_to_pass) == 2
    assert mined(shop) == []


@pytest.mark.isolated
def test_a_task_gains_its_interface_and_the_other_tests(shop, mined):
    other = "import unittest\nclass Other(unittest.TestCase):\n    def test_steady(self): pass\n"
    commit(shop, {"tests/test_other.py": other + "    def test_broken(self): assert False\n"})
    grow(shop, "levy", "return 4", "shop.levy() == 4", "Charge for delivery")
    [kept] = mined(shop, limit=1)
    assert kept.problem.task.statement.endswith("- the name `levy`, as in `def levy()`")
    assert ["test_steady" in t for t in kept.problem.key.pass_to_pass if "Other" in t] == [True]


def lists_from(shop, *runs):
    """Sandboxes share no state, so a real test cannot be made to waver on cue."""
    with Repo(shop) as repository:
        [problem] = candidates(repository, "acme/shop", SINCE)
    verdicts = (SimpleNamespace(results=run) for run in runs)
    key = with_test_lists(problem, lambda *_: next(verdicts)).key
    return key.fail_to_pass, key.pass_to_pass


def test_a_test_that_wavers_or_holds_the_time_is_left_out(shop):
    after, before = {"new": "passed", "old": "passed"}, {"new": "failed", "old": "passed"}
    runs = [after | {"at[1]": "passed", "coin": "passed"}, before | {"at[2]": "passed"}]
    runs += [after | {"at[3]": "passed", "coin": "failed"}, before]
    assert lists_from(shop, *runs) == (("new",), ("old",))


def test_a_commit_whose_only_new_test_wavers_is_dropped(shop):
    with pytest.raises(TaskError, match="t passes on one run and not on the next"):
        lists_from(shop, {"t": "passed"}, *[{"t": "failed"}] * 3)


def test_old_tests_that_a_new_one_kept_from_building_are_not_fail_to_pass(shop):
    after = {"new": "passed", "old": "passed"}
    assert lists_from(shop, after, {}, after, {}, {"old": "passed"}) == (("new",), ("old",))


def test_a_rust_file_is_split_into_its_code_and_its_tests(shop):
    source = "fn f() -> u8 { %d }\n\n#[cfg(test)]\nmod tests {\n    // %s\n}"
    commit(shop, {"src/lib.rs": source % (1, "old")})
    commit(shop, {"src/lib.rs": source % (2, "new")})
    with Repo(shop) as repository:
        key = next(candidates(repository, "acme/shop", SINCE)).key
    [code], [tests] = file_changes(key.reference.patch), file_changes(key.test_patch)
    assert applied(code, source % (1, "old")).strip() == source % (2, "old")
    assert applied(tests, source % (1, "old")).strip() == source % (1, "new")


@pytest.mark.isolated
def test_a_clone_is_a_suite_and_its_run_resumes(shop, shared_cache):
    options = {"suite": str(shop), "test_cmd": TEST_CMD, "sandbox": "local", "limit": 1}
    options |= {"variants": "gold,noop", "trials": 1, "out": shop.parent / "run"}
    for _ in range(2):
        rows = fairtrial.run(cache_dir=shared_cache, **options).rows
        assert sorted((row.variant, row.outcome) for row in rows) == [
            ("gold", "pass"),
            ("noop", "fail"),
        ]
    assert len(load_suite(str(shop / ".fairtrial/tasks.jsonl"))) == 1


def test_a_clone_of_no_known_kind_asks_for_a_test_command(shop):
    with pytest.raises(InputError, match="give --test-cmd"):
        load_suite(str(shop))


@pytest.mark.isolated
def test_a_model_rewrites_the_statement_and_is_audited_too(shop, mined):
    with MockModel([Say("It should be max(7, 3) * 3."), Say("shop.tax() is missing.")]) as model:
        [leaking] = mined(shop, model="openai/m", base_url=model.url)
        mined(shop, model="openai/m", base_url=model.url, retry_excluded=True)
    assert leaking.reason.startswith("leaking: ")
    row = json.loads(Path(shop.parent / "mined.jsonl").read_text())
    assert row["problem_statement"] == "shop.tax() is missing."


def test_rewriting_statements_is_planned_and_asked_for_first(shop, cli):
    with MockModel([Say("shop.tax() is missing.")]) as model:
        options = ["--test-cmd", TEST_CMD, "--model", "openai/m", "--base-url", model.url]
        done = cli("cases", "mine", shop, "--since", "2025-01-01", "--out", "m.jsonl", *options)
    assert "At most 1 call to openai/m." in done.stderr
    assert (done.returncode, "pass --yes" in done.stderr, model.served) == (2, True, 0)


def test_the_official_loader_reads_a_row(shop):
    official = pytest.importorskip("swebench.harness.utils")
    with Repo(shop) as repository:
        [problem] = candidates(repository, "acme/shop", SINCE)
    (shop / "mined.jsonl").write_text(json.dumps(Mined(problem).row) + "\n")
    [row] = official.load_swebench_dataset(str(shop / "mined.jsonl"))
    assert row["instance_id"] == problem.task.id
