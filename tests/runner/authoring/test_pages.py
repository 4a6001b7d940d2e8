from pathlib import Path

from browser import chromium, visit  # noqa: F401
from case_suites import add_case, cases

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
