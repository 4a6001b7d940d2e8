import csv
import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest
from asking import load_cases, load_suite
from projects import FILES, FIXED, diff, row, write_lines, write_task

from fairtrial.errors import InputError
from fairtrial.suites.diffs import touched_paths

ROW = row("a" * 40, version="3.10", created_at="2023-05-01T10:00:00Z")
ROWS = [ROW, ROW | {"instance_id": "acme__calc-2", "problem_statement": "é\u2028 second"}]


def load_one(tmp_path, fields):
    return load_suite(str(write_lines(tmp_path / "suite.jsonl", [fields])))[0]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\ufeff" + "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in ROWS),
        "\n".join(json.dumps({k.upper(): v for k, v in each.items()}) for each in ROWS),
    ],
    ids=["array", "indented", "windows", "upper-case"],
)
def test_however_a_file_is_saved_it_gives_the_same_tasks(tmp_path, text):
    clean = load_suite(str(write_lines(tmp_path / "clean.jsonl", ROWS)))
    (tmp_path / "saved.jsonl").write_bytes(text.encode())
    assert load_suite(str(tmp_path / "saved.jsonl")) == clean
    assert clean[0].task.version == "3.10"


def test_a_csv_keeps_a_patch_that_ends_in_a_blank_line(tmp_path):
    patch = diff({"a.py": "one\n\n"}, {"a.py": "two\n\n"})
    fields = ROW | {"patch": patch, "test_patch": patch}
    with (tmp_path / "suite.csv").open("w", newline="") as file:
        csv.writer(file).writerows([fields, fields.values()])
    assert patch.endswith("\n \n")
    assert load_suite(str(tmp_path / "suite.csv")) == [load_one(tmp_path, fields)]


def test_parquet_and_a_hub_give_the_same_tasks(tmp_path, cli):
    clean = load_suite(str(write_lines(tmp_path / "clean.jsonl", ROWS)))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "test.parquet")
    assert load_suite(str(tmp_path / "test.parquet")) == clean
    content = (tmp_path / "test.parquet").read_bytes()

    class Hub(SimpleHTTPRequestHandler):
        def answer(self, with_body):
            path, body, status = self.path.partition("?")[0], b"{}", 404
            file = {"type": "file", "path": "test.parquet", "size": len(content), "oid": "b" * 40}
            if path.endswith("/test.parquet"):
                body, status = content, 200
            elif path.endswith("/tree/" + "c" * 40) or "/paths-info/" in path:
                body, status = json.dumps([file]).encode(), 200
            elif path.startswith("/api/datasets/acme/bench") and "/tree/" not in path:
                info = {"id": "acme/bench", "sha": "c" * 40, "siblings": []}
                body, status = json.dumps(info).encode(), 200
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            headers = {"Content-Length": len(body), "ETag": "b" * 40, "X-Repo-Commit": "c" * 40}
            for name, value in (headers | {"X-Error-Code": "EntryNotFound"}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body * with_body)

        do_GET = do_POST = lambda self: self.answer(True)
        do_HEAD = lambda self: self.answer(False)  # noqa: E731

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path)) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
        }
        done = cli("plan", "--suite", "acme/bench", "--variants", "noop,gold", env=env)
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    assert "2 tasks" in done.stdout


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        (["a", "b's"], ("a", "b's")),
        ('["a", "b\'s"]', ("a", "b's")),
        ("['a', \"b's\"]", ("a", "b's")),
        ("", ()),
        (None, ()),
    ],
)
def test_a_test_list_comes_in_many_forms(tmp_path, given, ids):
    assert load_one(tmp_path, ROW | {"PASS_TO_PASS": given}).key.pass_to_pass == ids


def without(*names):
    return {key: value for key, value in ROW.items() if key not in names}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (ROW | {"FAIL_TO_PASS": "__import__('os').abort()"}, "FAIL_TO_PASS: expected a list"),
        (ROW | {"FAIL_TO_PASS": "[1]"}, "FAIL_TO_PASS.0"),
        (ROW | {"fail_to_pass": "['other']"}, "FAIL_TO_PASS: given twice"),
        (ROW | {"version": 3.1}, "version: .*in quotes"),
        (ROW | {"instance_id": "../up"}, "instance_id: .*a path"),
        (ROW | {"base_commit": "--upload-pack=x"}, "base_commit"),
        (ROW | {"patch": "just words"}, "patch: not a unified diff"),
        (ROW | {"created_at": "01/02/2023"}, "created_at"),
        (without("base_commit"), "base_commit: missing"),
        (without("patch") | {"pacth": ROW["patch"]}, "patch: missing .*pacth"),
        (ROW | {"FAIL_TO_PASS": "['a' 'b']"}, "FAIL_TO_PASS: .*no commas"),
        (ROW | {"created_at": 45047}, "created_at: expected a day"),
        (ROW | {"created_at": "20230501"}, "created_at: expected a day"),
        (ROW | {"version": "2,10"}, "version: .*decimal comma"),
        (without("version") | {"verison": "1"}, "verison: .*did you mean 'version'"),
        (ROW | {"image_assets": "{oops"}, "image_assets"),
        (ROW | {"image_assets": '{"a":' * 5000}, "image_assets"),
        (ROWS[1], "the id 'acme__calc-2' is already used"),
        (ROW | {"extra": json.loads("[" * 70 + "]" * 70)}, "nested more than 64"),
    ],
)
def test_a_bad_row_is_named_by_file_line_and_field(tmp_path, fields, words):
    with pytest.raises(InputError, match=rf"suite\.jsonl:2: {words}"):
        load_suite(str(write_lines(tmp_path / "suite.jsonl", [ROWS[1], fields])))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no tasks"),
        (b"\n\n{oops", ":3: not valid JSON"),
        (b'{"a": 1,}', "a comma after the last item"),
        (b"[" + json.dumps(ROW).encode(), "never closed"),
        (json.dumps(ROW).encode("utf-16"), "not UTF-8"),
        (b'{"a":' + b"[" * 100_000, "nested"),
    ],
    ids=["empty", "broken", "comma", "cut", "utf-16", "deep"],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, content, words):
    (tmp_path / "suite.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=words):
        load_suite(str(tmp_path / "suite.jsonl"))


def test_other_benchmarks_dialects_are_read_as_they_are(tmp_path):
    lists = {"fail_to_pass": "['a']", "pass_to_pass": "[]", "before_repo_set_cmd": "true"}
    pro = without("FAIL_TO_PASS", "PASS_TO_PASS", "version") | lists | {"requirements": '"- Add."'}
    assert load_one(tmp_path, pro).task.statement.endswith("Requirements:\n- Add.")

    config = {"test_cmd": ["make", "make check"], "log_parser": "parse_log_jq"}
    rebench = load_one(tmp_path, ROW | {"image_name": "x/y:1", "install_config": config})
    assert (rebench.task.image, rebench.key.test_cmd) == ("x/y:1", "make; make check")

    as_text = ROW | {"image_name": "x/y:1", "install_config": json.dumps(config)}
    assert load_one(tmp_path, as_text | {"docker_image_url": "unused"}) == rebench

    smith = load_one(tmp_path, without("test_patch") | {"image_name": "swesmith.x86_64.calc"})
    assert "SWE-smith" in smith.key.unsupported


def test_paths_with_spaces_and_accents_are_read_from_a_diff():
    patch = diff(FILES, {"calc.py": FIXED, "é d/a b.py": "x", ".gitignore": None, "b in": b"\0"})
    assert touched_paths(patch) == {"calc.py", "é d/a b.py", ".gitignore", "b in"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"hiden_files": {}}, "hiden_files: unknown key .*'hidden_files'"),
        ({"files": {"../out": ""}}, "not a path inside the workspace"),
        ({"files": {"/etc/x": ""}}, "not a path inside the workspace"),
        ({"hidden_files": {".git/hooks/x": ""}}, "inside .git"),
        ({"files": {"a": "", "a/b": ""}}, "both a file and a folder"),
        ({"check": " "}, "check"),
        ({"Name": "../up"}, "a path, not a name"),
        ({"Name": "x" * 201}, "1 to 200"),
        ({"solution": {"a/../../out": ""}}, "not a path inside the workspace"),
        ({"protect": "..\\out"}, "not a path inside the workspace"),
        ({"files": {"a": "1", "./a": "2"}}, "'./a' names a file that is listed already"),
        ({"files": {"x" * 256: ""}}, "at most 255 bytes"),
        ({"files": {"a": "\ud800"}}, "half of a character"),
    ],
)
def test_a_bad_json_task_is_refused(tmp_path, fields, words):
    with pytest.raises(InputError, match=rf"add\.json:1: .*{words}"):
        load_cases(write_task(tmp_path / "tasks", **fields))


def test_bad_rows_of_a_public_set_are_excluded_and_the_rest_load(tmp_path):
    good = ROW | {"test_cmds": ["pytest -rA"], "log_parser": "pytest"}
    blank = good | {"instance_id": "blank", "problem_statement": ""}
    rows = [good, blank, good, good | {"instance_id": "../up"}, good | {"instance_id": "last"}]
    problems = load_suite(str(write_lines(tmp_path / "suite.jsonl", rows)))
    assert {each.task.id: each.key.unsupported for each in problems} == {
        "acme__calc-1": None,
        "blank": "row 2 cannot be used: problem_statement: must not be empty",
        "acme__calc-1-row-3": "row 3 cannot be used: the id 'acme__calc-1' is already used",
        "row-4": "row 4 cannot be used: instance_id: '../up' is a path, not a name",
        "last": None,
    }
    with pytest.raises(InputError, match="problem_statement"):
        load_suite(str(write_lines(tmp_path / "suite.jsonl", [blank])))


def test_a_hub_name_may_choose_a_config_and_a_revision(monkeypatch):
    def load_dataset(path, name, *, split, revision):
        return [ROW | {"problem_statement": f"{path} {name} {split} {revision}"}]

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    (problem,) = load_suite("acme/bench:go@refs/pr/1")
    assert problem.task.statement == "acme/bench go test refs/pr/1"
