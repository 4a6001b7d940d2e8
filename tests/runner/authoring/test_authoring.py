import json
import random
import string
from pathlib import Path

import pytest
from asking import load_cases
from case_suites import AWS_KEY, add_case, add_judge, cases, edit, states

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import read_allocation
from fairtrial.runner.authoring.journal import entries
from fairtrial.runner.authoring.redaction import redact
from fairtrial.runner.authoring.sensitive import find_secrets
from fairtrial.runner.authoring.suite import Suite

REAL = {"source": "support", "synthetic": False, "trace": "t-17"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"without": ["set"]}, "set: Field required"),
        ({"without": ["expected_end_state"]}, "expected_end_state: Field required"),
        ({"folder": "other"}, "does not match its folder"),
        ({"id": "ham"}, "does not match the file's name"),
        ({"triger": "x"}, "did you mean 'trigger'"),
        ({"failure_modes": ["wrong-reslt"]}, "did you mean 'wrong-result'"),
        ({"provenance": REAL | {"trace": None}}, "or mark it `synthetic`"),
        ({"start_state": {"../x": ""}}, "not a path inside the workspace"),
        ({"format": 2}, "format"),
        ({"draft": {}}, "a draft"),
    ],
)
def test_a_faulty_case_blocks_and_does_not_run(evals, fields, message):
    file = add_case(evals, **fields)
    status, shown = cases("validate")
    assert status == 1
    assert f"block {file}:1" in shown
    assert message in shown
    with pytest.raises(InputError, match=message):
        load_cases(evals)


def test_secrets_block_without_being_shown_and_personal_data_warns(evals):
    add_case(evals, inputs={"to": "pat@gmail.com", "fine": "a@example.com"})
    status, shown = cases("validate")
    assert (status, shown.count("may hold personal data")) == (0, 1)
    add_case(evals, inputs={"deep": [{"text": f"use\n{AWS_KEY}"}]})
    status, shown = cases("validate")
    assert status == 1
    assert "inputs.deep.text: holds a secret" in shown
    assert AWS_KEY not in shown


def test_one_trace_may_not_feed_both_sets(evals):
    add_case(evals, "a", provenance=REAL)
    add_case(evals, "b", provenance=REAL)
    assert cases("validate")[0] == 0
    add_case(evals, "c", provenance=REAL, set="quality-estimate")
    assert "c and a: one trace feeds both sets" in cases("validate")[1]
    cases("screen --drop c --reason 'same trace as a'")
    assert cases("validate")[0] == 0


def test_files_as_windows_saves_them_give_the_same_tasks(evals):
    file = add_case(evals)
    add_judge(evals)
    [clean] = load_cases(evals)
    edit(file, '"error-finding"', '"Error Finding"')
    edit(file, '"world"', '"World"')
    for each in filter(Path.is_file, evals.rglob("*")):
        each.write_bytes(b"\xef\xbb\xbf" + each.read_bytes().replace(b"\n", b"\r\n"))
    assert load_cases(evals) == [clean]


def test_the_agent_gets_the_inputs_but_nothing_that_is_expected(evals):
    end = {"world": {"list.txt": "marmalade"}, "output": "Quince."}
    add_case(evals, inputs={"shop": "corner"}, followups=["Thanks."], expected_end_state=end)
    [problem] = load_cases(evals)
    given = problem.task.model_dump_json()
    assert "corner" in problem.task.statement
    assert problem.task.followups == ("Thanks.",)
    assert "marmalade" not in given
    assert "Quince" not in given
    assert not problem.group.screened


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("way?", "way? Is it curt?", "this asks 2"),
        ("[trigger, output]", "[trigger, reply]", "inputs.1"),
        ("[trigger, output]", "[trigger", "rude.md:.: not valid YAML"),
        ("mode: wrong-result", "mode: wrong", "'wrong' is unknown"),
        ("[trigger, output]", "[trigger]\ninputs: [output]", "inputs is given twice"),
    ],
)
def test_a_faulty_judge_is_named(evals, old, new, message):
    add_case(evals)
    edit(add_judge(evals), old, new)
    with pytest.raises(InputError, match=message):
        load_cases(evals)


def test_a_failure_mode_needs_a_check_unless_it_is_monitor_only(evals):
    with (evals / "suite.toml").open("a") as definition:
        definition.write("[failure_modes.slow]\nmonitor_only = false\n")
    assert "write a check for slow" in cases("status")[1]
    edit(evals / "suite.toml", "monitor_only = false", "monitor_only = true")
    assert "write a check" not in cases("status")[1]
    assert states(evals)["judges"] == "n/a"


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": f"Invite Dana Whitlock (dana@acme.io) on Friday. Key {AWS_KEY}"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"function": {"name": "invite", "arguments": '{"to": "dana@acme.io"}'}}],
    },
    {"role": "user", "content": [{"type": "text", "text": "Dana is out; ask Émile, or zed."}]},
    {"role": "assistant", "content": "Whitlock is invited."},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT),
        json.dumps({"messages": CHAT}),
        "\n".join(map(json.dumps, CHAT)),
        json.dumps({"Messages": [{k.title(): v for k, v in each.items()} for each in CHAT]}),
    ],
)
def test_a_draft_hides_people_and_keys_and_counts_only_once_confirmed(evals, text):
    Path("chat.json").write_text(text)
    cases("draft chat.json --id invite --category general --set error-finding --person zed")
    file = evals / "drafts/invite.json"
    draft = json.loads(file.read_text())
    assert draft["trigger"] == "Invite <NAME_1> (<EMAIL_1>) on Friday. Key <KEY_1>"
    assert draft["followups"] == ["<NAME_1> is out; ask <NAME_3>, or <NAME_2>."]
    assert not any(word in file.read_text() for word in ("Whitlock", "acme", AWS_KEY))
    assert Suite(evals).cases == []

    with pytest.raises(InputError, match="still to fill in: start_state, expected_end_state"):
        cases("confirm invite --by owner")
    filled = draft | {"start_state": {}, "expected_end_state": {"world": {}}}
    file.write_text(json.dumps({key.title(): value for key, value in filled.items()}))
    cases("confirm invite --by owner")
    [case] = Suite(evals).cases
    assert (case.provenance.confirmed_by, case.provenance.synthetic) == ("owner", False)
    assert not file.exists()


@pytest.mark.parametrize(
    ("who", "message"),
    [({"role": "customer"}, "role: 'customer' is none of"), ({"speaker": "user"}, "no `role`")],
)
def test_a_message_of_an_unknown_role_is_not_passed_over(evals, who, message):
    Path("chat.json").write_text(json.dumps([who | {"content": "Hi"}, *CHAT]))
    with pytest.raises(InputError, match=message):
        cases("draft chat.json")


def test_a_name_is_replaced_as_a_whole_word_even_if_it_ends_in_a_dot():
    clean, _ = redact("al said also: j. r. wrote to al", ["al", "j. r."])
    assert clean == "<NAME_2> said also: <NAME_1> wrote to <NAME_2>"


def test_no_key_survives_redaction():
    rng = random.Random(0)

    def tail(length):
        return "7a" + "".join(rng.choices(string.ascii_letters + string.digits, k=length - 2))

    for _ in range(20):
        secret = tail(36)
        for form in (
            f"sk-ant-api03-{secret}",
            f"ghp_{secret}",
            f"Authorization: Bearer {secret}",
            f"postgres://app:{secret}@db/x",
            f"my password is {secret}.",
            f'{{"api_key": "{secret}"}}',
            f"eyJ{tail(20)}.eyJ{tail(20)}.{secret}",
            f"-----BEGIN RSA PRIVATE KEY-----\n{secret}\n-----END RSA PRIVATE KEY-----",
        ):
            clean, _ = redact({"text": [f"{rng.choice(['', 'see ', '('])}{form}"]})
            assert secret[-12:] not in str(clean)
            assert not list(find_secrets(clean["text"][0]))
        assert secret not in str(redact({"token": secret})[0])


@pytest.mark.parametrize(
    "text",
    [
        "password = get_password2(user)",
        "token = os.environ['TOKEN']",
        "secret = self.sha256_secret",
        "token = base64_token",
        "https://user:password@example.com",
        "commit 5ce5888b9f149beaace393957a55ea8ee46c9f71",
        "task-scheduler-configuration-2024-settings",
    ],
)
def test_ordinary_code_is_no_secret(text):
    assert list(find_secrets(text)) == []


def test_the_journal_tells_confirmed_decisions_from_inferred_ones(evals):
    cases("log 'Skip refunds' --kind decision")
    cases("log 'Ten points' --kind decision --confirmed --by owner --gate allocation --detail cost")
    cases("validate")
    assert [(e.kind, e.basis) for e in entries(Suite(evals))] == [
        ("decision", "inferred"),
        ("decision", "confirmed"),
        ("command", None),
    ]
    with pytest.raises(InputError, match="--by"):
        cases("log x --kind decision --confirmed")


def test_a_line_is_not_joined_to_one_whose_newline_an_editor_dropped(evals):
    cases("log first")
    journal = evals / "journal.jsonl"
    journal.write_text(journal.read_text().strip())
    cases("log second")
    lines = journal.read_text().splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["first", "second"]


def test_each_agent_has_its_own_suite(evals):
    cases("init --agent bot --example")
    assert "cases: 8," in cases("validate --agent bot")[1]
    assert "cases: 0," in cases("validate")[1]
    assert not any(case.reading for case in Suite(evals / "agents/bot").cases)
    with pytest.raises(InputError, match="not an id"):
        cases("init --agent ../x")
    with pytest.raises(InputError, match="holds a suite already"):
        cases("init")


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_a_check_cannot_hide_another_of_its_name(evals):
    for folder in "ab":
        put(evals / "checks/code" / folder / "rules.py", "def check(start, end, case): ...")
    with pytest.raises(InputError, match=r"b/rules\.py: .*a/rules\.py has the same name"):
        Suite(evals).code_checks  # noqa: B018


def test_a_folder_whose_name_starts_with_a_dot_is_skipped(evals):
    put(evals / "workspace/.private/answers.txt", "42")
    put(evals / "workspace/tools/run.sh", "true")
    assert list(Suite(evals).workspace_files) == ["tools/run.sh"]


def test_a_secret_in_the_definition_or_a_judge_blocks(evals):
    add_case(evals)
    edit(add_judge(evals), "?", f" for {AWS_KEY}?")
    definition = evals / "suite.toml"
    definition.write_text(f"setup = 'export KEY={AWS_KEY}'\n{definition.read_text()}")
    status, shown = cases("validate")
    assert (status, shown.count("holds a secret"), AWS_KEY in shown) == (1, 2, False)


def test_marking_cells_keeps_a_target_that_was_raised_by_hand(evals):
    cases("allocate --write")
    edit(evals / "allocation.yaml", "target: 10\n", "target: 40\n")
    cases("allocate --mark-short scheduled --reason later")
    first, _ = read_allocation(Suite(evals)).cells
    assert (first.target, first.mark.reason) == (40, "later")
