import pytest

from fairtrial.errors import TaskError
from fairtrial.runner.authoring.fair_statements import require_substance, with_interface
from fairtrial.runner.commands.request import Request
from fairtrial.suites.audit.findings import audit
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.audit.unfair import demands
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

OLD = "def pay(cart):\n    return 1\n"
MESSAGE = 'def pay(cart):\n    raise ValueError(f"Cart {cart} has no items in it")\n'
MESSAGE_TEST = 'x = 1\nassert error == ("Cart 7 has no "\n    "items in it")\n'
NAME, NAME_TEST = OLD + "def refund(cart, fee=0):\n    return -1\n", "assert shop.refund(1)\n"


def problem(fixed, test, statement="Paying is wrong.", repo=None):
    return Problem(
        task=Task(id="t", statement=statement, files={"shop.py": OLD}, repo=repo),
        key=AnswerKey(reference=Reference(files={"shop.py": fixed}), hidden_files={"t.py": test}),
    )


def test_a_wrapped_message_is_found_with_its_line():
    [finding] = audit([problem(MESSAGE, MESSAGE_TEST)])
    assert finding.kind == "unfair"
    assert "`has no items in it`, at t.py:2: assert error" in finding.problem


def test_what_the_statement_or_the_tree_gives_is_fair():
    assert not demands(problem(MESSAGE, MESSAGE_TEST, "Say that it has no\nitems in it."))
    assert not demands(problem(NAME, NAME_TEST, "Add `refund`."))
    assert not demands(problem(NAME, NAME_TEST, repo="a/b"), lambda *_: True)


def test_names_in_a_repository_need_its_tree():
    assert not demands(problem(NAME, NAME_TEST, repo="a/b"))
    assert demands(problem(NAME, NAME_TEST, repo="a/b"), lambda *_: False)[0].text == "refund"


@pytest.mark.parametrize("suite", ["code", "hard", "adversarial"])
def test_the_built_in_tasks_are_fair(suite):
    assert [str(each) for task in Request.of(builtin=suite).suite for each in demands(task)] == []


def test_a_variable_that_the_test_also_has_is_no_demand():
    assert not demands(problem(OLD + "    total = 2\n", "total = pay(1)\nassert total\n"))


@pytest.mark.parametrize(
    ("fixed", "test", "entry"),
    [
        (MESSAGE, MESSAGE_TEST, "- the message `has no items in it`"),
        (NAME, NAME_TEST, "- the name `refund`, as in `def refund(cart, fee=0)`"),
    ],
)
def test_a_cured_statement_is_fair_and_no_leak(fixed, test, entry):
    cured = with_interface(problem(fixed, test), lambda *_: False)
    assert cured.task.statement.endswith(entry)
    assert not demands(cured)
    assert not statement_leak(cured)


@pytest.mark.parametrize("statement", ["Fix error message (#2246)", "Fixes GH-12", "wip"])
def test_a_statement_that_fits_any_change_is_refused(statement):
    with pytest.raises(TaskError, match="says nothing about the problem"):
        require_substance(problem(NAME, NAME_TEST, statement))
    require_substance(problem(NAME, NAME_TEST, f"{statement} for empty carts"))
