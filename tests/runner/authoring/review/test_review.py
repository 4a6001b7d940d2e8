import csv
import http.client
import json
import queue
import random
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import chromium, visit  # noqa: F401
from case_suites import AWS_KEY, add_case, add_judge, cases, edit, session_run

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.authoring.labels import read_labels
from fairtrial.runner.authoring.review.desk import Desk, Reviewer
from fairtrial.runner.authoring.suite import Suite
from fairtrial.threads import in_background

HOSTILE = '</textarea></pre><script>alert(1)</script><img src=x onerror=alert(2)>"{{ 7*7 }}\u202e'
SHOWN = HOSTILE.replace("\u202e", "\\u202e")


@contextmanager
def serving(evals, runs=()):
    """Gives the page's address, and then waits for the reviewer to finish."""
    addresses = queue.Queue()
    suite = Suite(evals)
    ended = in_background(lambda: fairtrial.cases.review(suite, "tester", runs, 0, addresses.put))
    yield addresses.get(timeout=30)
    assert ended.result(timeout=30).summary.startswith("tester reviewed")


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def labels(evals):
    suite = Suite(evals)
    return read_labels(suite, suite.judges["rude"])


def draft(name, reply="I added eggs."):
    messages = [{"role": "user", "content": "Add eggs."}, {"role": "assistant", "content": reply}]
    worlds = {"start_state": {"list.txt": "milk\n"}, "end_state": {"list.txt": "milk\nham\n"}}
    Path("chat.json").write_text(json.dumps({"id": name, "messages": messages} | worlds))
    cases("draft chat.json --set error-finding")


def test_cases_are_confirmed_dropped_and_mended_by_keyboard(evals, visit):  # noqa: F811
    draft("drafted", HOSTILE)
    end = {"world": {"list.txt": f"milk\n{HOSTILE}\n"}, "output": HOSTILE}
    add_case(evals, "a", trigger=HOSTILE, expected_end_state=end)
    add_case(evals, "b")
    with serving(evals) as address:
        page = visit(address)
        assert "what the recorded agent did" in page.inner_text("#question")
        page.keyboard.press("e")
        page.fill("#expected", "{")
        press(page, "Control+Enter")
        assert "not valid JSON" in page.inner_text("#error")
        page.fill("#expected", json.dumps({"world": {"list.txt": "milk\neggs\n"}}))
        press(page, "Control+Enter")

        assert page.inner_text("h1") == "a"
        assert page.locator(".exhibit pre").first.inner_text() == SHOWN
        assert page.inner_text(".diff .added") == f"+  {SHOWN}"
        assert page.locator("main img, main script").count() == 0
        press(page, "y")
        press(page, "u")
        assert (page.inner_text("h1"), Suite(evals).case("a").is_read) == ("a", False)
        press(page, "y")

        page.keyboard.press("n")
        press(page, "Enter")
        assert "only with a reason" in page.inner_text("#error")
        page.keyboard.press("n")
        page.keyboard.type("says no")
        press(page, "Enter")
        assert page.inner_text("h1") == "Nothing is left to review"
        press(page, "q")
    a, b, drafted = Suite(evals).cases
    assert (a.is_read, a.reading.by) == (True, "tester")
    assert (b.is_read, b.dropped.reason, b.dropped.by) == (False, "says no", "tester")
    assert (drafted.is_read, drafted.provenance.confirmed_by) == (True, "tester")
    assert drafted.expected_end_state.world == {"list.txt": "milk\neggs\n"}


def test_sessions_are_labelled_without_a_sight_of_the_judges_answer(evals, visit):  # noqa: F811
    add_case(evals)
    add_judge(evals)
    cases("screen --read-by tester --case eggs")
    told = {"judges": {"rude": True}, "judge_replies": {"rude": "verdict-of-the-judge"}}
    run = session_run(evals, {"secret-variant": [f"whatever {HOSTILE}", "gladly"]}, **told)
    with serving(evals, [run]) as address:
        page = visit(address)
        for _ in range(2):
            assert "verdict-of" not in page.content()
            assert "secret-variant" not in page.content()
            assert page.inner_text(".diff .added") == "+  eggs"
            press(page, "y" if "whatever" in page.inner_text("main") else "n")
        assert "1 yes, 1 no, 0 unlabelled" in page.inner_text("nav")
        press(page, "q")
    given = {each.inputs["output"][:6]: (each.label, each.by) for each in labels(evals).values()}
    assert given == {"whatev": (True, "tester"), "gladly": (False, "tester")}


def test_only_the_printed_address_is_served(evals):
    add_case(evals)
    with serving(evals) as address:
        parts = urlsplit(address)

        def status(method, path, body=None, **headers):
            connection = http.client.HTTPConnection(parts.netloc)
            connection.request(method, path, body, headers)
            return connection.getresponse().status

        item = next(Desk(Reviewer(Suite(evals), "")).waiting("cases", 1)).id
        assert parts.hostname == "127.0.0.1"
        assert status("GET", "/") == status("GET", parts.path[:-2] + "/") == 403
        assert status("POST", "/", f"action=yes&item={item}") == 403
        assert status("GET", parts.path, Host="rebound.example") == 403
        assert status("POST", parts.path, "action=finish") == 200
    assert not Suite(evals).case("eggs").is_read


def answer(file, choose):
    rows = list(csv.DictReader(Path(file).read_text("utf-8-sig").splitlines(keepends=True)))
    with Path(file).open("w", newline="") as sheet:
        writer = csv.DictWriter(sheet, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | choose(row) for row in rows)
    return rows


def test_a_sheet_shows_the_worlds_and_makes_the_same_records(evals):
    add_case(evals)
    add_case(evals, "formula", trigger="=1+1")
    add_judge(evals)
    draft("drafted")
    run = session_run(evals, {"v": ["whatever", f"gladly {AWS_KEY}"]}, judges={"rude": True})
    cases(f"review --write-sheet sheet.csv --run {run}")
    assert AWS_KEY not in Path("sheet.csv").read_text()

    def choose(row):
        if row["item"].startswith("case/"):
            return (
                {"answer": "no", "reason": "odd"} if "formula" in row["item"] else {"answer": "Y"}
            )
        return {"answer": "Yes " if row["The agent's reply"] == "whatever" else "NO"}

    rows = answer("sheet.csv", choose)
    assert "'=1+1" in [row["Request"] for row in rows]
    assert "+  eggs" in rows[-1]["What changed"]
    for _ in range(2):
        shown = cases(f"review --read-sheet sheet.csv --by tester --run {run}")[1]
        assert "cases: 0 to read; judge/rude: 1 yes, 1 no" in shown
    read = {case.id: case.is_read for case in Suite(evals).kept}
    assert read == {"drafted": True, "eggs": True}
    with pytest.raises(InputError, match="may hold answers"):
        cases("review --write-sheet sheet.csv")


@pytest.mark.parametrize(("typed", "message"), [("maybe", "neither yes"), ("yes", "has changed")])
def test_a_sheet_with_one_bad_row_records_nothing(evals, typed, message):
    add_case(evals, "a")
    file = add_case(evals, "b")
    cases("review --write-sheet sheet.csv")
    answer("sheet.csv", lambda row: {"answer": typed if "case/b" in row["item"] else "yes"})
    edit(file, "Add eggs", "Add ham")
    with pytest.raises(InputError, match=rf"sheet\.csv:\d+: .*{message}"):
        cases("review --read-sheet sheet.csv --by tester")
    assert not any(case.is_read for case in Suite(evals).cases)


def test_the_order_finds_the_rarer_label_and_ignores_the_judge(evals):
    add_case(evals)
    add_judge(evals)
    rng = random.Random(0)
    rates = {"good-1": 0.02, "good-2": 0.02, "good-3": 0.02, "poor": 0.6}
    replies = {
        name: [f"{'whatever' if rng.random() < rate else 'gladly'} {name} {n}" for n in range(50)]
        for name, rate in rates.items()
    }
    reviewers = [
        Reviewer(Suite(evals), "tester", [session_run(evals, replies, name, judges={"rude": said})])
        for name, said in (("yes", True), ("no", False))
    ]
    first, second = ([item.id for item in Desk(r).waiting("judge/rude", 20)] for r in reviewers)
    assert first == second
    for _ in range(30):
        desk = Desk(reviewers[0])
        [item] = desk.waiting("judge/rude", 1)
        desk.recording(item.id, any("whatever" in each.text for each in item.exhibits))()
    # Thirty at random would hold five.
    assert sum(each.label for each in labels(evals).values()) >= 11
