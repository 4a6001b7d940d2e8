import json
from pathlib import Path

import pytest
from case_suites import add_case, add_judge, cases, edit, session_run

from fairtrial.errors import InputError
from fairtrial.runner.authoring.redaction import redact
from fairtrial.runner.authoring.suite import Suite

IBAN = "DE89 3704 0044 0532 0130 00"


def conversation(number):
    messages = [
        {"role": "user", "content": f"Put Priya Raman on list {number}."},
        {"role": "assistant", "content": "Done."},
    ]
    worlds = {"initial_state": {"list": ""}, "final_state": {"list": "Priya Raman"}}
    return {"id": f"c{number}", "messages": messages, "metadata": worlds}


def loose_messages(chats):
    return [m | {"thread_id": c["id"]} | c["metadata"] for c in chats for m in c["messages"]]


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda chats: "\n".join(map(json.dumps, chats)),
        lambda chats: json.dumps({"conversations": chats}),
        lambda chats: json.dumps(loose_messages(chats)),
    ],
)
def test_an_export_gives_a_draft_for_each_conversation_with_its_worlds(evals, written):
    Path("all.json").write_text(written([conversation(n) for n in range(3)]))
    assert "wrote 3 drafts" in cases("draft all.json --set quality-estimate")[1]
    with pytest.raises(InputError, match="still to fill in: expected_end_state"):
        cases("confirm c1 --by tester")
    cases("confirm c1 --by tester --as-recorded")
    [case] = Suite(evals).cases
    assert (case.trigger, case.start_state) == ("Put <NAME_1> on list 1.", {"list": ""})
    assert case.expected_end_state.world == {"list": "<NAME_1>"}
    assert (case.provenance.trace, case.is_read) == ("all.json#c1", False)

    Path("all.json").write_text(written([conversation(n) for n in range(4)]))
    assert "wrote 1 draft in evals/drafts, and skipped 3" in cases("draft all.json")[1]


def test_a_draft_from_a_run_takes_the_world_in_its_trace(evals):
    add_case(evals)
    run = session_run(evals, {"v": ["Done."]})
    cases(f"draft {run}/sessions/eggs/v/1 --id again")
    draft = json.loads((evals / "drafts/again.json").read_text())
    assert draft["start_state"] == {"list.txt": "milk\n"}


def test_a_case_must_name_a_failure_mode(evals):
    Path("chat.json").write_text(json.dumps(conversation(1)))
    cases("draft chat.json --set error-finding")
    edit(evals / "drafts/c1.json", '"wrong-result"', "")
    with pytest.raises(InputError, match="failure_modes: name at least one"):
        cases("confirm c1 --by tester --as-recorded")
    add_case(evals, failure_modes=[])
    assert "warning evals/cases/general/eggs.json: failure_modes" in cases("validate")[1]
    add_judge(evals)
    assert "block evals/cases/general/eggs.json: failure_modes" in cases("validate")[1]


def test_a_drop_can_be_undone(evals):
    add_case(evals)
    Path("chat.json").write_text(json.dumps(conversation(1)))
    cases("draft chat.json")
    cases("screen --drop eggs --reason slip")
    assert "2 of 2 cases dropped" in cases("screen --drop c1 --reason slip")[1]
    assert "until confirmed" not in cases("validate")[1]
    cases("screen --restore c1")
    assert "until confirmed: c1" in cases("validate")[1]
    assert "0 of 1 cases dropped" in cases("screen --restore eggs")[1]
    with pytest.raises(InputError, match="has not been dropped"):
        cases("screen --restore eggs")


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f"Pay {IBAN} today", "Pay <IBAN_1> today"),
        ("to gb29nwbk60161331926819.", "to <IBAN_1>."),
        ("FR14 2004 1010 0505 0001 3M02 606 is mine", "<IBAN_1> is mine"),
        ("mistyped DE00 3704 0044 0532 0130 00", "mistyped <IBAN_1>"),
        ("card 4111111111111111, SSN 123-45-6789", "card <CARD_1>, SSN <SSN_1>"),
        ("ring +44 20 7946 0958 or (555) 123-4567", "ring <PHONE_1> or <PHONE_2>"),
        ("a flight to San Francisco for maria gonzalez", "a flight to San Francisco for <NAME_1>"),
        ("JOHN SMITH flew from Buenos Aires to Paris", "<NAME_1> flew from Buenos Aires to Paris"),
        ("Ask Oluwaseun Adeyemi; adeyemi knows", "Ask <NAME_1>; <NAME_1> knows"),
        ("Move the Design Review", None),
        ("order ab0207946095cd", None),
        ("I\u2019ll ask Chloe\u0301\xa0O\u2019Brien", "I\u2019ll ask <NAME_1>"),
        ("my name is zed", "my name is <NAME_1>"),
        ("claim 20250131 of 1250.00 on 2025-01-31 at 10:30", None),
        ("we will mark the bill and grant long leave in New York", None),
        ("x " * 997 + IBAN, "x " * 997 + "<IBAN_1>"),
    ],
)
def test_personal_data_is_replaced_whole_and_places_stay(text, clean):
    assert redact(text)[0] == (clean or text)


def test_validate_warns_of_an_iban(evals):
    add_case(evals, trigger=f"Pay {IBAN}.")
    assert "trigger: may hold personal data (iban)" in cases("validate")[1]
