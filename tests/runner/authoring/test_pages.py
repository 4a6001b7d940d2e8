import io
import re
from pathlib import Path

from browser import chromium, visit  # noqa: F401
from case_suites import AWS_KEY, add_case, add_judge, cases, session_run

import fairtrial
from fairtrial.runner.authoring.load import AuthoredCases

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_activity_page_follows_later_commands_by_itself(evals, visit, monkeypatch):  # noqa: F811
    monkeypatch.setattr("fairtrial.runner.authoring.pages.RELOAD_SECONDS", 1)
    add_case(evals, trigger=f'"{MARKUP}')
    cases("activity")
    page = visit(evals / "pages/activity.html")
    assert page.locator("#gates tbody tr").count() == 5
    assert "eggs" in page.inner_text("#cases")

    cases(f"log '{MARKUP}' --kind decision --by '{MARKUP}'")
    page.wait_for_selector("#journal >> text=decision, inferred")
    assert MARKUP in page.inner_text("#journal")


def test_the_checkpoint_page_puts_the_questions_first(evals, visit):  # noqa: F811
    Path("summary.txt").write_bytes(f"\ufeffTwo sets.\r\n{MARKUP}".encode())
    cases("allocate --mark-short scheduled --reason later")
    cases("log 'Skip refunds' --kind decision")
    cases(
        "checkpoint --gate allocation --ask Enough? --ask 'Who reads?' --summary-file summary.txt"
    )
    page = visit(evals / "pages/checkpoint-allocation.html", viewport={"width": 400, "height": 800})
    assert page.locator("h2").first.inner_text() == "For you to decide"
    assert page.locator("#questions li").all_inner_texts() == ["Enough?", "Who reads?"]
    assert page.inner_text("#summary") == f"Two sets.\n{MARKUP}"
    assert "385 short, scheduled: later" in page.inner_text("#cells")
    assert "Skip refunds" in page.inner_text("#notes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_checkpoint_shows_what_is_decided_and_all_are_kept_and_linked(evals, visit, monkeypatch):  # noqa: F811
    add_case(evals, trigger=MARKUP)
    add_case(evals, "leaky", inputs={"key": AWS_KEY})
    add_judge(evals)
    suite = fairtrial.cases.Suite(evals)
    AuthoredCases().note_run(str(evals), session_run(evals, {"v": ["Done."]}))
    cases("checkpoint --gate screening")
    monkeypatch.setattr("sys.stdin", io.StringIO("Piped in."))
    page = visit(fairtrial.cases.checkpoint(suite, "screening", ["Again?"], "-").details)
    assert page.inner_text("#summary") == "Piped in."
    assert "Smallest detectable effect" in page.inner_text("#sizing")
    assert MARKUP in page.inner_text("#texts")
    assert page.locator("#texts .added").first.inner_text() == "+  eggs"
    assert "world_matches" in page.inner_text("#checks")
    assert "is not calibrated" in page.inner_text("#judges")
    assert AWS_KEY not in page.content()

    page = visit(evals / "pages/activity.html")
    links = page.locator("#checkpoints a, #runs a").all()
    assert [link.get_attribute("href") for link in links] == [
        "../pages/checkpoint-screening-2.html",
        "../pages/checkpoint-screening.html",
        "../../run/report.html",
    ]
    assert "Again?" not in (evals / "pages/checkpoint-screening.html").read_text()


def test_the_skill_names_only_real_commands_and_options(evals):
    cases("skill skills")
    text = Path("skills/fairtrial-suite/SKILL.md").read_text()
    for command, rest in re.findall(r"`fairtrial cases (\w+)([^`]*)`", text):
        status, shown = cases(f"{command} --help")
        assert (status, [o for o in re.findall(r"--[\w-]+", rest) if o not in shown]) == (0, [])
