import random

import pytest
from case_suites import add_case, cases, edit, states

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import apportion, read_allocation, sample_size
from fairtrial.runner.authoring.suite import Suite

CATEGORIES = "general = { share = 900 }\nrare = { share = 1 }\neasy = { share = 99, simple = true }"


@pytest.fixture
def sized(evals):
    edit(evals / "suite.toml", "general = { share = 1, simple = false }", CATEGORIES)
    return evals


def cells(path):
    return {(cell.category, cell.set): cell for cell in read_allocation(Suite(path)).cells}


def test_sample_sizes():
    assert [sample_size(width) for width in (0.05, 0.1, 0.098, 0.01)] == [385, 97, 100, 9604]


def test_each_category_is_within_one_case_of_its_share():
    rng = random.Random(0)
    for _ in range(200):
        weights = [rng.uniform(1, 20) for _ in range(rng.randint(1, 9))]
        shares = {str(n): weight / sum(weights) for n, weight in enumerate(weights)}
        seats = apportion(385, shares)
        assert sum(seats.values()) == 385
        assert all(abs(seats[name] - 385 * share) < 1 for name, share in shares.items())


def test_rare_categories_get_their_floor_and_nothing_is_saved_unasked(sized):
    _, shown = cases("allocate")
    assert "= 385 cases for +/-5 points" in shown
    assert "Smallest detectable effect" in shown
    assert read_allocation(Suite(sized)) is None
    cases("allocate --write")
    assert [cell.target for cell in cells(sized).values()] == [10, 347, 10, 1, 3, 38]


def test_marks_go_on_short_cells_and_survive(sized):
    for number in range(3):
        add_case(sized, f"easy-{number}", "easy", category="easy")
    cases("allocate --halfwidth 0.1 --mark-short out_of_scope --category rare --reason 'no: data'")
    assert states(sized)["allocation"] == "not met"
    cases("allocate --mark-short scheduled --reason later")
    assert read_allocation(Suite(sized)).halfwidth == 0.1
    cases("allocate --halfwidth 0.2 --write")
    assert cells(sized)["rare", "error-finding"].mark.reason == "no: data"
    assert cells(sized)["general", "error-finding"].mark.kind == "scheduled"
    assert cells(sized)["easy", "error-finding"].mark is None
    assert states(sized)["allocation"] == "met"

    edit(sized / "suite.toml", "rare = ", "new = { share = 0 }\nrare = ")
    assert states(sized)["allocation"] == "not met"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--halfwidth 5", "5 points is 0.05"),
        ("--halfwidth nan", "--halfwidth"),
        ("--mark-short scheduled", "needs --reason"),
        ("--mark-short scheduled --reason x --category rear", "did you mean 'rare'"),
    ],
)
def test_bad_options(sized, arguments, message):
    with pytest.raises(InputError, match=message):
        cases(f"allocate {arguments}")
