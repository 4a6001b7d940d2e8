import json
import random
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from fairtrial.suites.audit.findings import audit
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.task import AnswerKey, CaseGroup, Problem, Reference, Task

BROKEN = '''def total(cart, tax):
    """What the customer pays."""
    prices = [item.price for item in cart.items]
    log.debug("totalling %s", cart.owner)
    return sum(prices) * tax
'''
FIXED = BROKEN.replace("sum(prices) * tax", "round(sum(prices) * (1 + tax.rate), ndigits=2)")


def problem(statement="Totals are wrong.", fixed=FIXED, files=None, name="t", **task):
    return Problem(
        task=Task(id=name, statement=statement, files=files or {"shop.py": BROKEN}, **task),
        key=AnswerKey(reference=Reference(files={"shop.py": fixed}), check="true"),
    )


@pytest.mark.parametrize(
    "statement",
    [
        "Use\n```\nreturn round(sum(prices) * (1 + tax.rate), ndigits=2)\n```",
        "I think `sum(prices)*(1+tax.rate)` is what was meant.",
        "return round(\n\tsum(prices)\n\t* (1 + tax.rate),\n\tndigits=2,\n)",
        "Perhaps:\n-    return sum(prices) * tax\n+    return with_tax(prices)",
    ],
)
def test_the_fix_is_found_however_it_is_laid_out(statement):
    assert statement_leak(problem(statement))


@pytest.mark.parametrize(
    "statement",
    [
        f"This is wrong:\n{BROKEN}",
        'File "shop.py", line 5, in total\n    return sum(prices) * tax\nTypeError',
        "Round the sum of the prices, and apply the tax rate.",
        "Expected:\n- total 12\n+ total 13",
    ],
)
def test_old_code_and_plain_words_are_no_leak(statement):
    assert statement_leak(problem(statement)) is None


def test_an_example_copied_into_a_docstring_or_comment_is_no_leak():
    example = "total(Cart(apple, pear), Tax(0.2)) == 12.5"
    documented = FIXED.replace('pays."""', f'pays.\n\n    >>> {example}\n    """\n    # {example}')
    assert statement_leak(problem(f"I expect {example}", documented)) is None


def test_a_new_function_may_be_named_but_not_written_out():
    signature, body = "def discount(cart, code, today):", "return CODES[code].rate * cart.size"
    fixed = f"{BROKEN}\n{signature}\n    {body}\n"
    assert statement_leak(problem(f"Add `{signature}`", fixed)) is None
    assert body in statement_leak(problem(f"Add `{signature} {body}`", fixed))


def test_a_fix_that_only_deletes_is_found():
    fixed = BROKEN.replace('    log.debug("totalling %s", cart.owner)\n', "")
    assert statement_leak(problem(f"It should read:\n{fixed}", fixed))
    assert statement_leak(problem(f"It reads:\n{BROKEN}", fixed)) is None


def test_quoting_any_part_of_the_old_code_never_leaks_and_the_new_code_always_does():
    rng = random.Random(0)

    def line():
        a, b, c, d = (f"v{rng.randrange(1000)}" for _ in range(4))
        return f"{a} = {b}({c}) {rng.choice('+-*')} {d}\n"

    for _ in range(100):
        old = [line() for _ in range(12)]
        at, added = rng.randrange(12), [line() for _ in range(rng.randint(1, 4))]
        new = "".join(old[:at] + added + old[at + rng.randrange(2) :])
        files = {"shop.py": "".join(old)}
        assert statement_leak(problem("".join(old[rng.randrange(12) :]), new, files)) is None
        assert statement_leak(problem("".join(added).replace(" ", ""), new, files))


def test_an_authored_case_may_spell_out_the_state_it_asks_for():
    case = problem(FIXED).model_copy(update={"group": CaseGroup(category="c", set="error-finding")})
    assert list(audit([case])) == []


def test_a_solution_among_the_starting_files_is_found():
    [already] = audit([problem(files={"shop.py": FIXED})])
    [stray] = audit([problem(files={"shop.py": BROKEN, "shop.py.orig": FIXED})])
    assert "already has" in already.problem
    assert "shop.py.orig" in stray.problem


def test_duplicates_by_statement_and_by_change():
    suite = [
        problem(name="a"),
        problem("TOTALS  are\r\nwrong.", BROKEN + "x = 1\n", name="b"),
        problem("Tax is off.", name="c"),
        problem(files={"shop.py": BROKEN + "\n\ny = 2\n"}, name="other-files"),
    ]
    assert [(f.task, f.problem) for f in audit(suite)] == [
        ("b", "a duplicate of a, which has the same statement"),
        ("c", "a duplicate of a, which has the same reference change"),
    ]


@pytest.mark.parametrize(("day", "found"), [(30, [True]), (31, []), (None, [False])])
def test_cutoff(day, found):
    created = day and datetime(2025, 1, day, tzinfo=UTC)
    findings = audit([problem(created_at=created)], cutoff=date(2025, 1, 31))
    assert [finding.is_leak for finding in findings] == found


def test_the_command_tells_leaks_from_repositories_out_of_reach(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        command = ["git", "-C", tmp_path / "shop", *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    (tmp_path / "shop").mkdir()
    git("init")
    commits = []
    for text in BROKEN, FIXED, FIXED.replace("log.debug", "log.info"):
        (tmp_path / "shop/shop.py").write_text(text)
        git("add", ".")
        git("commit", "-m", "change")
        commits.append(git("rev-parse", "HEAD").strip())

    def run(repo, commit, *options):
        row = {"instance_id": "t", "repo": repo, "base_commit": commit, "test_patch": ""}
        row |= {"problem_statement": "Wrong.", "patch": git("diff", *commits[:2])}
        row |= {"FAIL_TO_PASS": ["t"], "PASS_TO_PASS": []}
        (tmp_path / "rows.jsonl").write_text(json.dumps(row))
        command = [sys.executable, "-m", "fairtrial", "audit", "--suite", "rows.jsonl", *options]
        command += ["--repo-url", "./{name}", "--cache-dir", "cache"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    already = "leak t: the starting tree already has the reference change, in shop.py\n"
    assert run("a/shop", commits[0])[:2] == (0, "")
    assert run("a/shop", commits[1])[:2] == (1, already)
    assert run("a/shop", commits[2])[:2] == (1, already)
    assert run("a/shop", commits[1], "--text-only")[:2] == (0, "")
    assert run("a/shop", "f" * 40)[:2] == (1, f"leak t: a/shop lacks base_commit {'f' * 40}\n")
    status, output, errors = run("a/gone", commits[0])
    assert (status, output) == (3, "")
    assert errors.startswith("unchecked t: cannot reach")
